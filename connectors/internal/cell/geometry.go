package cell

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"strconv"

	"github.com/sinkworker/sinkworker/connect"
)

// Geometry returns one of Debezium's geometries as plain WKB, and its SRID or 0.
func (b *Binding) Geometry(v connect.Value) (wkb []byte, srid uint32, err error) {
	shape := connect.Data{Schema: b.Schema, Value: v}
	given, _ := shape.Field("wkb")
	system, _ := shape.Field("srid")
	wkb, srid = given.Value.Bytes(), uint32(system.Value.Int())
	if given.Value.Type() == connect.String {
		wkb, err = base64.StdEncoding.AppendDecode(nil, wkb)
	}
	if x, y, ok := b.point(v); ok && len(wkb) == 0 {
		const littleEndianPoint = "\x01\x01\x00\x00\x00"
		wkb = binary.LittleEndian.AppendUint64([]byte(littleEndianPoint), math.Float64bits(x))
		wkb = binary.LittleEndian.AppendUint64(wkb, math.Float64bits(y))
	}
	// PostGIS puts the SRID after the byte order and the type, and flags it there.
	const head, withSRID, flag = 5, 9, 0x20
	switch {
	case err != nil || len(wkb) < withSRID:
		return nil, 0, errors.New("the value is not a geometry, which has the fields wkb and srid")
	case wkb[0] == 1 && wkb[head-1]&flag != 0:
		plain := append([]byte{1, wkb[1], wkb[2], wkb[3], wkb[4] &^ flag}, wkb[withSRID:]...)
		return plain, binary.LittleEndian.Uint32(wkb[head:]), nil
	}
	return wkb, srid, nil
}

func (b *Binding) point(v connect.Value) (x, y float64, ok bool) {
	var at [2]float64
	for i, name := range [...]string{"x", "y"} {
		axis, _ := connect.Data{Schema: b.Schema, Value: v}.Field(name)
		if t := axis.Value.Type(); !t.IsFloat() && !t.IsInteger() {
			return 0, 0, false
		}
		at[i] = axis.Value.Float() + float64(axis.Value.Int())
	}
	return at[0], at[1], true
}

// appendGeometry appends a geometry as PostGIS reads it.
func (b *Binding) appendGeometry(dst []byte, v connect.Value) ([]byte, error) {
	wkb, srid, err := b.Geometry(v)
	if srid != 0 {
		dst = append(strconv.AppendUint(append(dst, "SRID="...), uint64(srid), 10), ';')
	}
	return hex.AppendEncode(dst, wkb), err
}

// appendPoint appends a point as PostgreSQL's own type reads it.
func (b *Binding) appendPoint(dst []byte, v connect.Value) ([]byte, error) {
	x, y, ok := b.point(v)
	if !ok {
		return nil, b.mismatch(v)
	}
	if srid, _ := (connect.Data{Schema: b.Schema, Value: v}).Field("srid"); srid.Value.Int() != 0 {
		return nil, errors.New("the point has an SRID, which only a geometry column holds")
	}
	dst = appendFloat(append(dst, '('), x, 'g', 64)
	return append(appendFloat(append(dst, ','), y, 'g', 64), ')'), nil
}
