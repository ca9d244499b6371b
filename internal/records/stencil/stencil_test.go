package stencil_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
	"github.com/sinkworker/sinkworker/internal/records/converters"
	"github.com/sinkworker/sinkworker/internal/records/pipeline"
	"github.com/sinkworker/sinkworker/internal/records/preview"
	"github.com/sinkworker/sinkworker/internal/records/transforms"
)

type taker struct{ connect.Sink }

func (taker) TakesWrittenJSON() bool { return true }

// chainConfig reads steps such as "MaskField$Value fields=a; Filter predicate=old".
func chainConfig(chain string) map[string]string {
	config := map[string]string{
		"predicates":           "null,old",
		"predicates.null.type": "RecordIsTombstone",
		"predicates.old.type":  "TopicNameMatches", "predicates.old.pattern": "old.*",
	}
	var aliases []string
	for step := range strings.FieldsFuncSeq(chain, func(r rune) bool { return r == ';' }) {
		alias := fmt.Sprint("t", len(aliases))
		aliases = append(aliases, alias)
		for _, setting := range strings.Fields("type=" + strings.TrimSpace(step)) {
			key, value, _ := strings.Cut(setting, "=")
			config["transforms."+alias+"."+key] = value
		}
	}
	config["transforms"] = strings.Join(aliases, ",")
	return config
}

// twins are the same pipeline without and with the shortcut.
type twins struct {
	general, fast *pipeline.Pipeline
	config        map[string]string
	arena         connect.Arena
	shortcuts     int
}

func newTwins(config map[string]string) (*twins, error) {
	var registry connect.Registry
	converters.Register(&registry)
	transforms.Register(&registry)
	general, problems := pipeline.New(&registry, nil, config)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	fast, _ := pipeline.New(&registry, nil, config)
	fast.TakeShortcuts(taker{})
	return &twins{general: general, fast: fast, config: config}, nil
}

func twinsOf(t testing.TB, chain string) *twins {
	w, err := newTwins(chainConfig(chain))
	if err != nil {
		t.Fatal(chain, err)
	}
	return w
}

// result describes all that a sink or the dead-letter topic would get.
func (w *twins) result(t testing.TB, p *pipeline.Pipeline, s preview.Sample) string {
	w.arena.Reset()
	r := connect.Record{Origin: connect.Partition{Topic: s.Topic, Index: s.Partition}, Offset: s.Offset, Topic: s.Topic, Timestamp: s.Timestamp}
	if keep, err := p.Process(t.Context(), &w.arena, &r, s.Key, s.Value, s.Headers); !keep {
		return fmt.Sprint("not kept: ", err)
	}
	if r.Value.IsWrittenJSON() {
		w.shortcuts++
	}
	out := fmt.Append(nil, r.Topic, r.Timestamp)
	for _, part := range append(r.Headers, connect.Header{Key: "key", Data: r.Key}, connect.Header{Key: "value", Data: r.Value}) {
		var err error
		if out, err = part.AppendJSON(fmt.Append(out, " ", part.Key), connect.JSONOptions{Envelope: true}); err != nil {
			t.Fatal(err)
		}
	}
	return string(out)
}

// compare runs the shortcut twice, since it may first have to learn the shape.
func (w *twins) compare(t testing.TB, s preview.Sample) {
	t.Helper()
	want := w.result(t, w.general, s)
	for range 2 {
		if got := w.result(t, w.fast, s); got != want {
			t.Fatalf("config %v\nvalue %q\ngot  %s\nwant %s", w.config, s.Value, got, want)
		}
	}
}

func sample(value string) preview.Sample {
	return preview.Sample{Topic: "orders", Partition: 3, Offset: 41, Timestamp: 1700000000000, Value: []byte(value)}
}

// Other tests hold the general path to these results, which were recorded from Connect.
func TestRecordedCases(t *testing.T) {
	shortcuts := 0
	for _, path := range []string{"../preview/testdata/records.jsonl", "../converters/testdata/records.jsonl"} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(text) {
			var c struct {
				Config map[string]string
				Input  json.RawMessage
			}
			if err := json.Unmarshal(line, &c); err != nil {
				t.Fatal(err)
			}
			w, err := newTwins(c.Config)
			if err != nil {
				continue // the case is of an invalid config
			}
			for s, err := range preview.Samples(bytes.NewReader(c.Input)) {
				if err != nil {
					t.Fatal(err)
				}
				w.compare(t, s)
			}
			shortcuts += w.shortcuts
		}
	}
	if shortcuts < 30 {
		t.Errorf("only %d cases took the shortcut", shortcuts)
	}
}

const orderChain = "ReplaceField$Value exclude=d renames=b:buyer; MaskField$Value fields=c; InsertField$Value topic.field=source"

var chains = []string{
	"",
	orderChain,
	"ReplaceField$Value include=a,b.c renames=a:b",
	"ReplaceField$Value exclude=a.b,after.c",
	"MaskField$Value fields=a,b.a,c.d.a",
	"MaskField$Value fields=a,b replacement=1048580", // as a marker is
	"MaskField$Value fields=a replacement={1048580; ReplaceField$Value exclude=b.a; ReplaceField$Value exclude=b",
	"InsertField$Value topic.field=a partition.field=p offset.field=o timestamp.field=b static.field=s static.value=\"; MaskField$Value fields=p",
	"HoistField$Value field=a; Flatten$Value delimiter=_; ReplaceField$Value renames=a_a:z",
	"Flatten$Value; MaskField$Value fields=a.b",
	"RegexRouter regex=or(.*) replacement=old$1; InsertField$Value topic.field=t; MaskField$Value fields=a predicate=old; TimestampRouter",
	"Filter predicate=old; MaskField$Value fields=b predicate=null negate=true; InsertHeader header=h value.literal=1; HoistField$Key field=k",
}

// The shortcut would be wrong for these.
var generalChains = []string{
	"Cast$Value spec=a:string",
	"ValueToKey fields=a; MaskField$Value fields=a",
	"ReplaceField$Value renames=a.b:a.c",
	"InsertField$Value topic.field=t; RegexRouter regex=.* replacement=x; InsertField$Value topic.field=u",
	"InsertHeader header=" + debezium.TruncateHeader + " value.literal=1; MaskField$Value fields=op",
}

var (
	names = strings.Fields(`"a" "a" "a" "b" "b" "b" "c" "c" "d" "A" "a.b" "\u0061" "" "é" "q\"" "after" "op" "source" ` +
		`"a_name_that_is_long_1" "a_name_that_is_long_2"`)
	textParts = []string{
		"a", "word ", "eight ch", "{", "[", "t", "!#", "]", "\x7f", "é", "日本語", "😀", "\uFFFD", `\"`, `\\`, `\n`, `\b`, `\/`,
		`\u0041`, `\u001f`, `\u001F`, `\u000a`, `\ud83d\ude00`,
	}
	oddNumbers = strings.Fields(`0 -0 00 007 -01 0.0 -0.0 0.00 1.0 1.10 00.5 -0.5 0.001 0.0009 0.0010 0.00100001 9999999.9 10000000.0 1e3 1E-2 1.5e+3 ` +
		`999999999999999999 9223372036854775807 -9223372036854775808 0.10000000000000001 0.12345678901234 1234567.123456789 4.9e-324`)
	broken = []string{
		`"\ud83d"`, `"\x"`, "\"\xff\"", "\"\xe6\x97\"", "\"\xed\xa0\x80\"", "\"\n\"", "\"\x00\"", `"open`, `"\`, "1.", ".5", "-", "+1", "1e", "1.2.3",
		"9223372036854775808", "1e999", "tru", "falsey", "nul", "[1,]", "[", "", "1 2", `1"a"`, "\x00",
	}
)

// generator takes a record's shape from one source, and its slots from another.
type generator struct{ shape, slots *rand.Rand }

func pick[T any](random *rand.Rand, list []T) T { return list[random.IntN(len(list))] }

func (g generator) space() string { return pick(g.shape, []string{"", "", "", "", "", " ", "\r\n\t"}) }

func (g generator) object(depth int) string {
	members := make([]string, g.shape.IntN(6))
	for i := range members {
		members[i] = g.space() + pick(g.shape, names) + g.space() + ":" + g.space() + g.value(depth) + g.space()
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (g generator) value(depth int) string {
	kind := g.shape.IntN(8)
	if kind > 5 && depth < 3 {
		return g.object(depth + 1)
	}
	sign := pick(g.slots, []string{"", "", "-"})
	switch surprise := g.slots.IntN(40); {
	case surprise == 0:
		return pick(g.slots, broken)
	case surprise < 10 && (kind == 1 || kind == 2):
		return pick(g.slots, oddNumbers)
	case kind == 1:
		return sign + g.digits(19)
	case kind == 2:
		return sign + g.digits(8) + "." + g.digits(12)
	case kind == 3:
		return pick(g.slots, []string{"true", "false"})
	case kind == 4:
		return "null"
	case kind == 5:
		items := make([]string, g.slots.IntN(3))
		for i := range items {
			items[i] = generator{g.slots, g.slots}.value(depth + 1)
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	text := `"`
	for range g.slots.IntN(5) {
		text += pick(g.slots, textParts)
	}
	return text + `"`
}

func (g generator) digits(most int) string {
	digits := make([]byte, 1+g.slots.IntN(1+g.slots.IntN(most)))
	for i := range digits {
		digits[i] = pick(g.slots, []byte("000123456789"))
	}
	return string(digits)
}

func TestShortcutAgreesWithGeneralPath(t *testing.T) {
	const shapes, recordsOfEach = 100, 20
	random := rand.New(rand.NewPCG(16, 1))
	for n, chain := range append(chains, generalChains...) {
		var w *twins
		shortcuts := 0
		for shape := range uint64(shapes) {
			if shape%20 == 0 { // before it runs out of lessons
				w = twinsOf(t, chain)
			}
			for range recordsOfEach {
				s := sample(generator{rand.New(rand.NewPCG(shape, uint64(n))), random}.object(0))
				s.Topic, s.Offset = pick(random, []string{"orders", "orders", "old", "new"}), random.Int64()
				s.Timestamp = pick(random, []int64{connect.NoTimestamp, 0, 1700000000000})
				switch at := random.IntN(len(s.Value)); random.IntN(30) {
				case 0:
					s.Value = s.Value[:at]
				case 1:
					s.Value[at] = byte(random.Uint32())
				case 2:
					s.Value = append(s.Value, pick(random, []byte("\x00 }")))
				}
				w.compare(t, s)
			}
			shortcuts, w.shortcuts = shortcuts+w.shortcuts, 0
		}
		if wantsShortcuts := n < len(chains); wantsShortcuts && shortcuts < shapes*recordsOfEach/2 || !wantsShortcuts && shortcuts > 0 {
			t.Errorf("%q took %d shortcuts", chain, shortcuts)
		}
	}
}

func TestTruncatesAndLimits(t *testing.T) {
	w := twinsOf(t, "MaskField$Value fields=op")
	truncate := sample(`{"op":"t","source":{}}`)
	w.compare(t, truncate)
	truncate.Headers = []connect.RawHeader{{Key: debezium.TruncateHeader}}
	w.compare(t, truncate)

	for _, n := range []int{1, 63, 64, 65, 255, 256, 257, 935, 998, 999, 1000, 40_000} {
		w.compare(t, sample(strings.Repeat(`{"a":`, n)+"[[]]"+strings.Repeat("}", n)))
		w.compare(t, sample(`{"a":{"a":`+strings.Repeat("[", n)+strings.Repeat("]", n)+"}}"))
		w.compare(t, sample(`{"a":1`+strings.Repeat(`,"b":1.50`, n)+"}"))
		w.compare(t, sample(`{"a":"`+strings.Repeat("x", n)+`"}`))
	}
}

func TestShapesThatNeverRepeatGiveWayToOnesThatDo(t *testing.T) {
	w := twinsOf(t, "")
	for i := range 2000 {
		w.compare(t, sample(fmt.Sprintf(`{"%d":1}`, i)))
	}
	w.shortcuts = 0
	for range 70_000 {
		w.result(t, w.fast, sample(`{"a":1}`))
	}
	if w.shortcuts < 1000 {
		t.Errorf("only %d shortcuts", w.shortcuts)
	}
}

func FuzzShortcut(f *testing.F) {
	random := rand.New(rand.NewPCG(16, 2))
	for n := range uint64(2 * len(chains)) {
		f.Add(uint8(n), generator{rand.New(rand.NewPCG(n, 0)), random}.object(0), generator{rand.New(rand.NewPCG(n, 0)), random}.object(0))
	}
	f.Fuzz(func(t *testing.T, chain uint8, first, second string) {
		w := twinsOf(t, chains[int(chain)%len(chains)])
		w.compare(t, sample(first))
		w.compare(t, sample(second))
	})
}

// processor returns a function that takes orders of so many shapes to lines, as a task does.
func processor(t testing.TB, p *pipeline.Pipeline, shapes int) func() {
	random, values := rand.New(rand.NewPCG(16, 3)), make([][]byte, 4096)
	for i := range values {
		values[i] = fmt.Appendf(nil, `{"id":%d,"created_at":%d,"quantity_%d":%d,"price":%.2f,"d":%t,"b":"%s","c":"%x@example.com","sku":"SKU-%d","city":"%s"}`,
			1e9+i, 1790000000000+random.Int64N(1e9), random.IntN(shapes), random.IntN(40), 1000*random.Float64(), random.IntN(4) == 0,
			"Ines Costa da Silva"[:8+random.IntN(10)], random.Uint64()>>random.IntN(30), random.IntN(1e6), pick(random, []string{"Porto", "Lisboa", "Évora"}))
	}
	var arena connect.Arena
	var line []byte
	ctx, r, n := t.Context(), &connect.Record{Topic: "orders"}, 0
	return func() {
		if n++; n%500 == 0 {
			arena.Reset()
		}
		if keep, err := p.Process(ctx, &arena, r, nil, values[n%len(values)], nil); !keep {
			t.Fatal(err)
		}
		line, _ = r.Value.AppendJSON(line[:0], connect.JSONOptions{})
	}
}

func TestKnownShapesAllocateNothing(t *testing.T) {
	if n := testing.AllocsPerRun(5000, processor(t, twinsOf(t, orderChain).fast, 1)); n != 0 {
		t.Errorf("%v allocations for a record", n)
	}
}

func BenchmarkOrders(b *testing.B) {
	for _, shapes := range []int{1, 20, 1 << 30} {
		w := twinsOf(b, orderChain)
		for i, p := range []*pipeline.Pipeline{w.general, w.fast} {
			b.Run(fmt.Sprintf("%d shapes/%s", shapes, []string{"general", "shortcut"}[i]), func(b *testing.B) {
				process := processor(b, p, shapes)
				for b.Loop() {
					process()
				}
			})
		}
	}
}
