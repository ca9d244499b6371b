package compare

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

// itemOf reads "key a=1 b=2", where the key - is none.
func itemOf(words []string) *connect.Item {
	item := &connect.Item{Target: "t", Key: []byte(strings.Trim(words[0], "-"))}
	for _, word := range words[1:] {
		name, content, _ := strings.Cut(word, "=")
		item.Parts = append(item.Parts, connect.Part{Name: name, Content: []byte(content)})
	}
	return item
}

// match takes records such as "put k a=1", with ? after a pending one's action,
// ! after a lettered one's, and ' after that of one in a second partition. The key v is not the Kafka key.
func match(t *testing.T, records, found []string, hasLost bool) (checked int64, differences []string) {
	c, err := New()
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	actions := map[string]connect.Action{"add": connect.Add, "put": connect.Put, "delete": connect.Delete, "clear": connect.Clear, "refuse": connect.Refuse}
	for offset, record := range records {
		words := strings.Fields(record)
		item, action := itemOf(words[1:]), strings.TrimRight(words[0], "?!'")
		item.Action = actions[action]
		standing := map[string]Standing{"?": Pending, "!": Lettered}[words[0][len(action):]]
		origin := Origin{Partition: strings.Count(words[0], "'"), Offset: int64(offset)}
		if words[1] != "-" && !strings.HasPrefix(words[1], "v") {
			origin.Kin = Kin(2*words[1][0] + 1)
		}
		if action == "bad" {
			c.Doubt(origin)
		} else {
			c.Expect(item, origin, standing)
		}
	}
	for _, row := range found {
		c.Found("t", itemOf(strings.Fields(row)))
	}
	checked, err = c.Match(t.Context(), func(int) bool { return hasLost }, func(d Difference) {
		text := strings.TrimSpace(fmt.Sprint(d.Kind, " ", d.Key))
		if d.Remove {
			text += " remove"
		}
		for _, origin := range d.Redo {
			text += fmt.Sprint(" @", origin.Offset)
		}
		differences = append(differences, slices.Repeat([]string{text}, int(d.Count))...)
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(differences)
	return checked, differences
}

func TestDifferences(t *testing.T) {
	for _, c := range []struct {
		name, records, found, want string
		hasLost                    bool
	}{
		{name: "the last value counts", records: "put k a=1, put k a=2", found: "k a=1", want: "different k @1"},
		{name: "parts are merged", records: "put k a=1 b=1, put k a=2", found: "k a=2 b=1 mine=7"},
		{name: "a repair takes each part's last record", records: "put k a=0, put k a=1 b=1, put k a=2", want: "missing k @1 @2"},
		{name: "a delete forgets parts", records: "put k a=1, delete k, put k b=1", found: "k b=1"},
		{name: "a row that was deleted is extra", records: "put k a=1, delete k", found: "k a=1", want: "extra k remove", hasLost: true},
		{name: "one with no record is someone else's", records: "put k a=1", found: "k a=1, j a=1", want: "extra j"},
		{name: "or may have lost it", records: "put k a=1", found: "k a=1, j a=1", want: "unknown j", hasLost: true},
		{name: "or have landed before it was refused", records: "put k a=1, refuse -", found: "k a=1, j a=1", want: "unknown j"},
		{name: "pending records may have landed", records: "put k a=1, put i a=1, put? k a=2, put? k a=3, put? j a=1, delete? i", found: "k a=2, j a=1"},
		{name: "or not", records: "put k a=1, put? k a=2, put? j a=1, delete? k", found: "k a=1"},
		{name: "and keep a repair away", records: "put k a=1, put? k a=2", found: "k a=9", want: "different k"},
		{name: "from all keys if theirs is not known", records: "put k a=1, refuse? -", found: "k a=2, j a=1", want: "different k, extra j"},
		{name: "or if they clear the target", records: "put k a=1, clear? -", found: "k a=2", want: "different k"},
		{name: "a letter may have been replayed", records: "put k a=1, put! k a=2", found: "k a=2"},
		{name: "but not over a newer value", records: "put! k a=2, put k a=1", found: "k a=2", want: "different k @1"},
		{name: "and no repair undoes it", records: "put k a=1, put! k a=2, delete j, put! j a=2", found: "j a=3", want: "extra j, missing k"},
		{name: "nor a part of it", records: "put k a=1 b=1, put! k b=2, put k a=3", want: "missing k"},
		{name: "nor a record that is bad now", records: "put k a=1, delete j, bad k, bad j, bad i, put i a=1", found: "j a=2", want: "extra j, missing i @5, missing k"},
		{name: "in any partition", records: "bad' k, bad k, put k a=1", found: "k a=2", want: "different k"},
		{name: "but of the same key", records: "put k a=1, bad j, bad -", found: "k a=2", want: "different k @0"},
		{name: "with none, it may be any row that is there", records: "put v a=1, put v2 a=1, bad -", found: "v a=2", want: "different v, missing v2 @1"},
		{name: "partitions have no order", records: "put k a=1, put' k a=2, put j a=1, put' j a=2", found: "k a=1, j a=3", want: "different j"},
		{name: "a clear voids what came before", records: "put k a=1, put j a=1, clear -, put i a=1", found: "j a=1", want: "extra j, missing i @3"},
		{name: "and perhaps other partitions", records: "clear -, put' k a=1, put' j a=1", found: "j a=1"},
		{name: "copies are counted", records: "add - a=1, add - a=1, add - a=2", found: "- a=1, - a=2, - a=2, - a=2", want: "extra, extra, missing @1"},
		{name: "values don't trade places", records: "add - a=1 b=2", found: "- a=2 b=1", want: "extra, missing @0"},
		{name: "only scanned parts count", records: "add - a=1 b=2, add? - a=3", found: "- a=1, - a=3"},
		{name: "a key pairs them", records: "add k a=1", found: "k a=2, j a=1", want: "different k, extra j"},
		{name: "and need not be unique", records: "add k a=1, add k a=2", found: "k a=8, k a=9, k a=7", want: "different k, different k, extra k"},
		{name: "and keeps a good row", records: "add k a=1", found: "k a=1, k a=1", want: "extra k"},
	} {
		split := func(list string) []string { return strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) }
		if _, got := match(t, split(c.records), split(c.found), c.hasLost); strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestWhatIsSpilledComesBackInOrder(t *testing.T) {
	const keys = 20
	var records, found []string
	for n := range 2000 * keys {
		records = append(records, fmt.Sprintf("put k%d a=%d", n%keys, n))
	}
	for _, record := range records[len(records)-keys:] {
		found = append(found, strings.TrimPrefix(record, "put "))
	}
	checked, got := match(t, records, found[1:], false)
	if want := fmt.Sprint("missing k0 @", len(records)-keys); checked != keys || !slices.Equal(got, []string{want}) {
		t.Errorf("checked %d and got %q, want %q", checked, got, want)
	}
}
