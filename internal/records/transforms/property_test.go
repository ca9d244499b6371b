package transforms

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
)

var someNames = []string{"a", "b", "c", "a.b"}

func drawSchema(t *rapid.T, depth int) *connect.Schema {
	s := connect.Schema{Type: connect.Struct, Optional: rapid.Bool().Draw(t, "optional")}
	if depth > 1 || depth == 1 && rapid.Bool().Draw(t, "leaf") {
		s.Type = connect.Type(rapid.IntRange(int(connect.Bool), int(connect.Bytes)).Draw(t, "type"))
	} else {
		for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom(someNames), rapid.ID).Draw(t, "names") {
			s.Fields = append(s.Fields, connect.Field{Name: name, Schema: drawSchema(t, depth+1)})
		}
	}
	if rapid.Bool().Draw(t, "has default") {
		s.Default = drawValue(t, &s, connect.StructValue)
	}
	return connect.Intern(s)
}

func drawValue(t *rapid.T, s *connect.Schema, nest func([]connect.Value) connect.Value) connect.Value {
	switch {
	case s.Optional && rapid.IntRange(0, 3).Draw(t, "null") == 0:
		return connect.Value{}
	case s.Type == connect.Struct:
		var fields []connect.Value
		for _, field := range s.Fields {
			fields = append(fields, drawValue(t, field.Schema, nest))
		}
		return nest(fields)
	case s.Type == connect.String:
		return connect.StringValue(rapid.SampledFrom([]string{"", "12", "x"}).Draw(t, "text"))
	case s.Type == connect.Bytes:
		return connect.BytesValue([]byte{1})
	default:
		v, _ := fromInt(rapid.Int64Range(-100, 100).Draw(t, "number"), s.Type)
		return v
	}
}

func asObject(fields []connect.Value) connect.Value {
	var pairs []connect.Value
	for i, v := range fields {
		pairs = append(pairs, connect.StringValue(someNames[i]), v)
	}
	return connect.MapValue(pairs)
}

// isWellFormed allows a null at the top, which Connect gives a required schema too.
func isWellFormed(s *connect.Schema, v connect.Value) bool {
	if s == nil || v.IsNull() {
		_, repeats := object(v.Items()).repeatedName(map[string]struct{}{})
		return !repeats && v.Type() != connect.Struct
	}
	if v.Type() != s.Type || len(v.Items()) != len(s.Fields) {
		return false
	}
	for i, field := range s.Fields {
		if item := v.Items()[i]; item.IsNull() && !field.Schema.Optional || !isWellFormed(field.Schema, item) {
			return false
		}
	}
	return true
}

func TestChainsKeepDataWellFormedAndTheirInputUnchanged(t *testing.T) {
	var all []connect.Transform
	for _, spec := range []string{
		"Cast$Value spec=a:string,b:int8", "Cast$Value spec=boolean", "ExtractField$Value field=a",
		"ExtractField$Value field=a.b field.syntax.version=V2", "Flatten$Value", "HoistField$Value field=a",
		"HeaderFrom$Value fields=b headers=h operation=move", "InsertField$Value topic.field=c timestamp.field=d!",
		"MaskField$Value fields=a,c", "MaskField$Value fields=b replacement=7", "ReplaceField$Value exclude=c renames=a:b",
		"SetSchemaMetadata$Value schema.version=2", "TimestampConverter$Value field=a target.type=Date format=yy",
		"MaskField$Value fields=a.b,b.c", "ReplaceField$Value exclude=a.b renames=b.a:c", "ReplaceField$Value include=a.c,b",
		"ValueToKey fields=a.b,c field.syntax.version=V2",
	} {
		all = append(all, mustBuild(t, spec), mustBuild(t, spec+" replace.null.with.default=false"))
	}
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchema(t, 0)
		input := connect.Data{Schema: s, Value: drawValue(t, s, connect.StructValue)}
		if rapid.Bool().Draw(t, "schemaless") {
			input = connect.Data{Value: drawValue(t, s, asObject)}
		}
		original, r := input.Value.Clone(), connect.Record{Value: input}
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(all)-1), 1, 4).Draw(t, "chain") {
			if _, err := all[i].Apply(new(connect.Arena), &r); err != nil {
				break
			}
			for _, d := range []connect.Data{r.Key, r.Value} {
				if !isWellFormed(d.Schema, d.Value) || d.Schema != nil && !isWellFormed(d.Schema, d.Schema.Default) {
					t.Fatalf("transform %d made %s, which does not fit its schema", i, tostring.Append(nil, d))
				}
			}
		}
		if !input.Value.Equal(original) {
			t.Fatal("the input was changed in place")
		}
	})
}

func FuzzSplitPath(f *testing.F) {
	for _, seed := range []string{"a.b", "`a.b`.c", "`a\\`.b`", "a.", "`"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		steps, err := splitPath(text)
		if !strings.Contains(text, "`") && (err != nil || !slices.Equal(steps, strings.Split(text, "."))) {
			t.Fatalf("got %q, %v", steps, err)
		}
		if !strings.HasSuffix(text, `\`) {
			steps, err = splitPath("`" + strings.ReplaceAll(text, "`.", "\\`.") + "`")
			if err != nil || !slices.Equal(steps, []string{text}) {
				t.Fatalf("quoted, it gave %q, %v", steps, err)
			}
		}
	})
}
