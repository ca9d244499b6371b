package transforms

import (
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

const order = `{"id":41,"created_at":1700000000123,"quantity":2,"price":19.75,"paid":true,` +
	`"customer":"Ines Costa","email":"ines@example.com","country":"PT","note":"leave it at the door"}`

var orderChain = []string{
	"ReplaceField$Value exclude=note renames=customer:buyer", "MaskField$Value fields=email", "InsertField$Value topic.field=topic",
}

// runner returns a function that applies a chain to one record, reusing memory
// as a task does.
func runner(t testing.TB, value string, specs ...string) func() {
	var chain []connect.Transform
	for _, spec := range specs {
		chain = append(chain, mustBuild(t, spec))
	}
	var arena connect.Arena
	input, r := record(t, value), new(connect.Record)
	input.Headers = make([]connect.Header, 0, 4)
	return func() {
		if arena.Size() > 256<<10 {
			arena.Reset()
		}
		*r = input
		for _, transform := range chain {
			if keep, err := transform.Apply(&arena, r); err != nil || !keep {
				t.Fatal(keep, err)
			}
		}
	}
}

func TestNothingIsAllocatedPerRecord(t *testing.T) {
	change := event("null", `{"id":1,"to":null}`, "c")
	for _, tt := range []struct {
		value string
		chain []string
	}{
		{order, orderChain},
		{order, []string{"Compute where=value.price>0 set.total=value.price*value.id"}},
		{order, []string{"HoistField$Value field=a", "Flatten$Value", "Cast$Value spec=a.id:string,a.price:int32"}},
		{order, []string{"ValueToKey fields=id", "ExtractField$Key field=id", "RegexRouter regex=o(.*) replacement=$1", "TimestampRouter"}},
		{order, []string{"InsertHeader header=a value.literal=1", "HeaderFrom$Value fields=id headers=b operation=move", "DropHeaders headers=a"}},
		{`"2023-11-14"`, []string{"TimestampConverter$Value target.type=Date format=yyyy-MM-dd", "TimestampConverter$Value target.type=string format=dMMM"}},
		{change, []string{"ExtractNewRecordState add.fields=op add.headers=table", "ValueToKey fields=id", "Cast$Value spec=id:string"}},
		{change, append([]string{"Flatten$Value", "SetSchemaMetadata$Value schema.name=n", "HoistField$Value field=a"}, orderChain...)},
	} {
		if got := testing.AllocsPerRun(5000, runner(t, tt.value, tt.chain...)); got != 0 {
			t.Errorf("%q: got %v allocations per record", tt.chain, got)
		}
	}
}

func benchmark(b *testing.B, value string, specs ...string) {
	run := runner(b, value, specs...)
	b.ReportAllocs()
	for b.Loop() {
		run()
	}
}

func BenchmarkOrderChain(b *testing.B) { benchmark(b, order, orderChain...) }

func BenchmarkUnwrapAndRoute(b *testing.B) {
	benchmark(b, event("null", `{"id":1,"to":"a"}`, "c"), "ExtractNewRecordState add.fields=op,table", "RegexRouter regex=o(.*) replacement=$1")
}
