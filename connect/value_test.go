package connect

import (
	"math/big"
	"runtime"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestCloneOutlivesTheArena(t *testing.T) {
	var arena Arena
	build := func(items []Value, text []byte) Value {
		items[0], items[1] = BorrowedString(text), ArrayValue([]Value{BytesValue(text), Float32Value(1.5), {}})
		return MapValue(items)
	}
	borrowed := build(arena.Values(2), arena.Copy([]byte("text")))
	want := build(make([]Value, 2), []byte("text"))
	clone := borrowed.Clone()
	arena.Reset()
	if !clone.Equal(want) || borrowed.Equal(want) {
		t.Errorf("after Reset: the clone is equal: %t, the original is equal: %t", clone.Equal(want), borrowed.Equal(want))
	}
}

func TestArenaHandsOutSeparateZeroedMemory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var arena Arena
		for range 3 {
			for _, n := range rapid.SliceOfN(rapid.IntRange(0, bytesPerChunk/3), 0, 20).Draw(t, "sizes") {
				b := arena.Bytes(n)
				if len(b) != n || cap(b) != n {
					t.Fatalf("asked for %d bytes, got %d of %d", n, len(b), cap(b))
				}
				for i := range b {
					if b[i]++; b[i] != 1 {
						t.Fatal("memory was handed out twice, or not zeroed")
					}
				}
			}
			arena.Reset()
		}
	})
}

func TestWarmArenaAllocatesNothing(t *testing.T) {
	var arena Arena
	if allocs := testing.AllocsPerRun(5, func() {
		for range 1000 {
			arena.Values(18)
			arena.Bytes(100)
		}
		arena.Reset()
	}); allocs != 0 {
		t.Errorf("%v allocations for each batch", allocs)
	}
}

func TestDecimalsRoundTripInTheFewestBytes(t *testing.T) {
	for n, want := range map[int64]string{0: "\x00", 127: "\x7f", 128: "\x00\x80", -1: "\xff", -128: "\x80", -129: "\xff\x7f"} {
		if got := DecimalValue(big.NewInt(n)).Text(); got != want {
			t.Errorf("%d: got %q, want %q", n, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		want := new(big.Int).Lsh(big.NewInt(rapid.Int64().Draw(t, "n")), rapid.UintRange(0, 200).Draw(t, "shift"))
		if got := Unscaled(DecimalValue(want)); got.Cmp(want) != 0 {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestInternTellsEverySchemaApart(t *testing.T) {
	text := Intern(Schema{Type: String})
	variants := func() []Schema {
		return []Schema{
			{Type: String}, {Type: Bytes}, {Type: String, Optional: true}, {Type: String, Default: StringValue("")},
			{Type: String, Name: "a"}, {Type: String, Doc: "a"}, {Type: String, Version: 1},
			{Type: String, Parameters: map[string]string{"a": "b", "c": ""}}, {Type: String, Parameters: map[string]string{"a": "", "bc": ""}},
			{Type: Map, Key: text}, {Type: Map, Item: text},
			{Type: Struct, Fields: []Field{{"a", text}, {"b", text}}}, {Type: Struct, Fields: []Field{{"b", text}, {"a", text}}},
		}
	}
	for i, a := range variants() {
		for j, b := range variants() {
			if same := Intern(a) == Intern(b); same != (i == j) {
				t.Errorf("schemas %d and %d are the same: %t", i, j, same)
			}
		}
	}
}

func TestUnusedSchemasAreForgotten(t *testing.T) {
	const made = 10_000
	for n := range made {
		Intern(Schema{Type: Struct, Name: strconv.Itoa(n)})
	}
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); {
		runtime.GC()
		interned.Lock()
		kept := len(interned.byIdentity)
		interned.Unlock()
		if kept < made/2 {
			return
		}
	}
	t.Error("the schemas are still held")
}
