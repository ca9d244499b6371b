package postgres

import (
	"encoding/binary"
	"math"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// encoder writes one field's values in PostgreSQL's binary format.
type encoder struct {
	field *db.Field
	oid   uint32 // of what is sent

	// asText says that the server has to parse the column's type from text.
	asText bool
}

func newEncoder(f *db.Field) encoder {
	e := encoder{field: f, oid: f.Column.Native.(columnNotes).oid}
	switch f.To.Kind {
	case cell.Text:
		e.oid = oidText
	case cell.Bool, cell.Int, cell.Float, cell.Bytes, cell.JSON, cell.UUID:
	case cell.Date, cell.Timestamp, cell.Instant:
		// A string may hold a form that only the server reads.
		e.asText = f.Schema == nil || !f.Schema.Type.IsInteger() || f.Schema.Name == ""
	default:
		e.asText = true
	}
	if e.asText {
		e.oid = oidText
	}
	return e
}

// appendCell appends a length and then the value, as COPY and arrays both want.
func (e *encoder) appendCell(dst []byte, v connect.Value) ([]byte, error) {
	be := binary.BigEndian
	switch t := v.Type(); {
	case t == connect.Null:
		return be.AppendUint32(dst, math.MaxUint32), nil
	case t == connect.String && e.field.To.Kind == cell.Text:
		text := v.Text()
		return append(be.AppendUint32(dst, uint32(len(text))), text...), nil
	}
	switch e.oid {
	case oidInt8:
		n, err := e.field.Int(v)
		return be.AppendUint64(be.AppendUint32(dst, 8), uint64(n)), err
	case oidInt4:
		n, err := e.field.Int(v)
		return be.AppendUint32(be.AppendUint32(dst, 4), uint32(n)), err
	case oidInt2:
		n, err := e.field.Int(v)
		return be.AppendUint16(be.AppendUint32(dst, 2), uint16(n)), err
	case oidFloat8:
		f, err := e.field.Float(v)
		return be.AppendUint64(be.AppendUint32(dst, 8), math.Float64bits(f)), err
	case oidFloat4:
		f, err := e.field.Float(v)
		return be.AppendUint32(be.AppendUint32(dst, 4), math.Float32bits(float32(f))), err
	case oidBool:
		truth, err := e.field.Bool(v)
		if truth {
			return append(dst, 0, 0, 0, 1, 1), err
		}
		return append(dst, 0, 0, 0, 1, 0), err
	case oidUUID:
		return e.field.AppendUUID(be.AppendUint32(dst, 16), v)
	case oidDate, oidTimestamp, oidTimestamptz:
		return e.appendTime(dst, v)
	}
	return e.appendSized(dst, v)
}

func (e *encoder) appendSized(dst []byte, v connect.Value) (_ []byte, err error) {
	dst = append(dst, 0, 0, 0, 0)
	start := len(dst)
	switch e.oid {
	case oidBytea:
		dst, err = e.field.AppendBytes(dst, v)
	case oidJSONB:
		const version = 1
		dst, err = e.field.AppendText(append(dst, version), v)
	default:
		dst, err = e.field.AppendTextOrRaw(dst, v)
	}
	if err != nil {
		return nil, err
	}
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst, nil
}

// appendTime appends days or microseconds since the year 2000.
func (e *encoder) appendTime(dst []byte, v connect.Value) ([]byte, error) {
	const (
		epoch         = 946_684_800
		secondsPerDay = 24 * 60 * 60
	)
	var days, micros int64
	switch e.field.Infinity(v) {
	case 1:
		days, micros = math.MaxInt32, math.MaxInt64
	case -1:
		days, micros = math.MinInt32, math.MinInt64
	default:
		t, err := e.field.Time(v)
		if err != nil {
			return nil, err
		}
		_, offset := t.Zone()
		seconds := t.Unix() + int64(offset) - epoch
		days, micros = seconds/secondsPerDay, seconds*1e6+int64(t.Nanosecond()/1e3)
		if seconds%secondsPerDay < 0 {
			days--
		}
	}
	be := binary.BigEndian
	if e.oid == oidDate {
		return be.AppendUint32(be.AppendUint32(dst, 4), uint32(days)), nil
	}
	return be.AppendUint64(be.AppendUint32(dst, 8), uint64(micros)), nil
}
