package jsonpath

import (
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/jsonconv"
)

func document(t testing.TB) connect.Data {
	class := jsonconv.Class()
	converter, _ := class.Build(map[string]string{"schemas.enable": "false"})
	d, err := converter.Convert(t.Context(), new(connect.Arena), &connect.Encoded{
		Bytes: []byte(`{"id":9007199254740993,"book":{"by":"Tolstoy","price":9.5},"tags":["a","b"],"lines":[{"n":1},{"n":2}],"none":null,"a-b":true}`),
	})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

var answers = map[string]Answer{
	`$.book[?(@.by == "Gogol" || @.by == 'Tolstoy')]`:    Yes,
	`$[?(@.book.price < 10 && !(@['a-b'] == false))]`:    Yes,
	`$[?(@.id == 9007199254740992)]`:                     No,
	`$[?(@.id > 9007199254740992.5)]`:                    Yes,
	`$[?(@.book.price == '9.5')]`:                        Yes,
	`[?(@.book.by in ['Gogol', 'Tolstoy'])]`:             Yes,
	`$[?(@.book.by nin ['Tolstoy'])]`:                    No,
	`$[?(@.book.by =~ /tol.*/i)]`:                        Yes,
	`$[?(@.book.by =~ /Tol/)]`:                           No,
	`$[?(@.tags contains 'b' && @.tags size 2)]`:         Yes,
	`$[?(@.tags subsetof ['a'] || @.tags empty true)]`:   No,
	`$[?(@.tags anyof ['b'] && @.tags noneof ['c'])]`:    Yes,
	`$[?(@.tags.length() >= 2)]`:                         Yes,
	`$.lines[?(@.n > $.lines[0].n)]`:                     Yes,
	`$..[?(@.n == 3)]`:                                   No,
	`$..price`:                                           Yes,
	`lines[*].n`:                                         Yes,
	`$.tags[-1]`:                                         Yes,
	`$[?(@.gone)]`:                                       No,
	`$[?(@.none == null)]`:                               Yes,
	`$[?(@.id != null)]`:                                 Yes,
	`$[?(@.gone == 1 || @.id > 0)]`:                      Yes,
	`$[?(!(@.gone == 1))]`:                               Unknown,
	`$[?(@.none != 1)]`:                                  Unknown,
	`$[?(2 in @.lines[*].n && @.lines[*].n contains 2)]`: Yes,
	`$[?(@..n anyof [2] && @.lines[?(@.n > 0)] size 2)]`: Yes,
	`$[?(@.lines[?(@.n > 2)] empty true)]`:               Yes,
	`$[?(@.lines[?(@.n > 2)])]`:                          No,
	`$[?(@.gone[*] empty true)]`:                         Unknown,
	`$.gone[?(@.a)]`:                                     Unknown,
}

func TestAnswers(t *testing.T) {
	for text, want := range answers {
		path, err := Compile(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if _, got, err := path.First(document(t)); got != want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestErrorsNameThePlace(t *testing.T) {
	for text, want := range map[string]string{
		`$[?(@.a = 1)]`: "needs ) at character 9", `$[?(@.a == paid)]`: "a quoted text at character 12", `$['a`: "a closing '", `$.a[0:2]`: "needs ]",
		`$[?(@.a[*].b == 1)]`: "needs one value",
	} {
		if _, err := Compile(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for text := range answers {
		f.Add(text)
	}
	d := document(f)
	f.Fuzz(func(t *testing.T, text string) {
		if path, err := Compile(text); err == nil {
			if first, answer, _ := path.First(d); (answer == Yes) == first.Value.IsNull() {
				t.Errorf("%q: answer %d with %v", text, answer, first)
			}
		}
	})
}
