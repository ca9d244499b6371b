package cell

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/sinkworker/sinkworker/connect"
)

// MayOutgrow reports whether [Binding.Wider] has anything to do for some value
// of the schema.
func (b *Binding) MayOutgrow() bool {
	switch b.To.Kind {
	case Int, Float, Date:
		return b.Schema == nil || b.MayLose() || b.To.Unsigned || b.own.Size > b.To.Size
	case Decimal, Text, Bytes:
		return b.To.Size > 0
	}
	return false
}

// Wider returns a type that holds v and all that the column's type does, if the
// column does not hold v. A string never widens a column of another kind.
func (b *Binding) Wider(v connect.Value) (Type, bool) {
	to, own := b.To, b.ownType(v)
	switch {
	case to.Kind == Int && own.Kind == Int:
		_, err := b.Int(v)
		return Type{Kind: Int, Size: max(own.Size, 1<<bits.Len(uint(to.Size)))}, err != nil && to.Size < 64
	case to.Kind == Float && to.Size == 32 && own.Kind == Float:
		f := v.Float()
		return own, !math.IsNaN(f) && float64(float32(f)) != f
	case to.Kind.isNumber() && own.Kind.isNumber():
		return b.widerNumber(v, own)
	case to.Kind == Date && (own.Kind == Timestamp || own.Kind == Instant):
		return Type{Kind: Timestamp}, b.lossOfTime(v) != NoLoss
	case to.Kind == Text && own.Kind == Text:
		_, loss := b.nearestText(v)
		return Type{Kind: Text, Size: 1 << bits.Len(uint(len(v.Text())))}, loss != NoLoss
	case to.Kind == Bytes && own.Kind == Bytes:
		return Type{Kind: Bytes, Size: 1 << bits.Len(uint(len(v.Bytes())))}, to.Size > 0 && len(v.Bytes()) > to.Size
	}
	return Type{}, false
}

func (k Kind) isNumber() bool { return k == Int || k == Float || k == Decimal }

// widerNumber returns a decimal, whose Size is what v needs.
func (b *Binding) widerNumber(v connect.Value, own Type) (Type, bool) {
	if b.To.Kind == Float && own.Kind == Float {
		return Type{}, false
	}
	var scratch [64]byte
	number, err := b.appendNumber(scratch[:0], v)
	if err == nil {
		number, err = withoutExponent(number)
	}
	if err != nil || !isFinite(number) {
		return Type{}, false
	}
	if _, loss := b.nearestNumber(v); loss == NoLoss && b.inRange(v, number) {
		return Type{}, false
	}
	wider := Type{Kind: Decimal, Size: len(number), Scale: AnyScale}
	if b.To.Kind != Float && own.Kind != Float {
		wider.Scale = max(b.To.Scale, own.Scale)
	}
	return wider, true
}

func (b *Binding) inRange(v connect.Value, number []byte) bool {
	if b.To.Kind == Int {
		nearest, _ := b.nearestNumber(v)
		_, err := b.Int(nearest)
		return err == nil
	}
	whole, _, _ := bytes.Cut(bytes.TrimLeft(number, "-0"), []byte("."))
	return b.To.Kind == Float || b.To.Size == 0 || len(whole) <= b.To.Size-b.To.Scale
}
