package regex

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestTimeoutClockStopsWhenIdle(t *testing.T) {
	if matched, err := mustCompile(t, `(?!_).*`).Matches("orders"); !matched || err != nil {
		t.Fatalf("got %v, %v", matched, err)
	}
	deadline := time.Now().Add(time.Minute)
	for err := goleak.Find(); err != nil; err = goleak.Find() { // Find waits a little each time
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Each of these takes a backtracking engine far longer than its timeout.
func TestHarmlessPatternsNeverTimeOut(t *testing.T) {
	name := "warehouse.inventory.adjustments.europe.west"
	for _, c := range []struct {
		pattern, input string
		want           bool
	}{
		{`(\w+\.?)+-dlq`, name, false},
		{`^(\w+\.?)+-dlq$|.*\bwest`, name, true},
		{`(\w{1,63}\.?){1,40}-dlq|.*`, name, true},
		{`(\w+\.?){1,2147483647}-dlq|.*`, name, true},
		{`(?!_)(\w+\.?)+-dlq`, name, false},
		{`(a+)+b`, strings.Repeat("a", 249), false},
		{`(.*a){12}b`, strings.Repeat("a", 249), false},
	} {
		re := mustCompile(t, c.pattern)
		if got, err := re.Matches(c.input); got != c.want || err != nil {
			t.Errorf("%#q = %v, %v, want %v", c.pattern, got, err, c.want)
		}
	}
	got, err := mustCompile(t, `(\w+\.?)+-dlq|.*\.(\w+)`).ReplaceFirst(name, "$2")
	if got != "west" || err != nil {
		t.Errorf("ReplaceFirst = %q, %v, want west", got, err)
	}
}

func TestRunawayMatchIsANamedError(t *testing.T) {
	re, input := mustCompile(t, `(\w+\.?)+(?<=x)\1`), strings.Repeat("a", 60)
	var wg sync.WaitGroup
	wg.Go(func() {
		if _, err := re.Matches(input); !errors.Is(err, ErrTimeout) {
			t.Errorf("Matches: %v, want ErrTimeout", err)
		}
	})
	if _, err := re.ReplaceAll(input, ""); !errors.Is(err, ErrTimeout) || strings.Contains(err.Error(), input) {
		t.Errorf("ReplaceAll: %v, want ErrTimeout without the input", err)
	}
	wg.Wait()
}

func TestErrorsPointAtThePlace(t *testing.T) {
	for pattern, want := range map[string]string{
		`*.events`:                  "'*' has nothing to repeat at character 1; it looks like a glob, and the regular expression for it is `.*\\.events`",
		`logs-{app,web}`:            "at character 6, where `{app,web}` starts; it looks like a glob, and the regular expression for it is `logs-(app|web)`",
		`orders.**`:                 "`orders\\..*`",
		`\Qé.\E(a`:                  "group is not closed at character 7",
		`a[z-a]`:                    "range runs backwards at character 3",
		`(?P<env>a)`:                "(?<name>...)",
		strings.Repeat("(", 101):    "nest more than 100 deep",
		strings.Repeat("[", 101):    "nest more than 100 deep",
		strings.Repeat("a", 100001): "the limit is 100000",
		strings.Repeat(`\pL`, 1000): "limit of 500000 ranges",
	} {
		if _, err := Compile(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Compile(%.30q) = %v, want %q", pattern, err, want)
		}
	}
}

func TestReplaceAll(t *testing.T) {
	for _, c := range []struct{ pattern, input, repl, want string }{
		{`\.`, "a.b.c", "_", "a_b_c"},
		{`.*`, "ab", "x", "xx"},
		{`b*`, "abc", "-", "-a--c-"},
		{`\Ga`, "aaba", "x", "xxba"},
		{`(?<=é)(\w)`, "éaéb", "<$1>", "é<a>é<b>"},
		{`$`, "a\r\n", "!", "a!\r\n!"},
		{`(?m)^`, "a\nb\n", ">", ">a\n>b\n"},
		{`\b`, "né x", "|", "|né| |x|"},
		{`(?=b).`, "\xffb\xff", `\é`, "\xffé\xff"},
		{`^CN=(.*?),OU=.*$`, "CN=Zoë,OU=x", "$1", "Zoë"},
	} {
		if got, err := mustCompile(t, c.pattern).ReplaceAll(c.input, c.repl); got != c.want || err != nil {
			t.Errorf("%#q on %q = %q, %v, want %q", c.pattern, c.input, got, err, c.want)
		}
	}
}

func TestQuotedTextMatchesOnlyItself(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		text := strings.ReplaceAll(rapid.String().Draw(rt, "text"), `\E`, "")
		re := mustCompile(t, `(?x)\Q`+text+`\E`)
		same, _ := re.Matches(text)
		longer, _ := re.Matches(text + "a")
		if !same || longer {
			rt.Fatalf("matches itself: %v; matches more: %v", same, longer)
		}
	})
}

// FuzzEnginesAgree holds the linear-time shortcut to the backtracking engine's answers.
func FuzzEnginesAgree(f *testing.F) {
	for i, c := range readCases[matchCase](f, "testdata/java-regex.jsonl") {
		if i%10 == 0 {
			f.Add(c.Pattern, strings.Join(c.Match[:min(len(c.Match), 1)], ""))
		}
	}
	f.Fuzz(func(t *testing.T, pattern, input string) {
		re, err := Compile(pattern)
		if err != nil {
			if syntax := new(SyntaxError); !errors.As(err, &syntax) && len(pattern) <= maxLength {
				t.Fatalf("%#q: %v", pattern, err)
			}
			return
		}
		got, err := re.Matches(input)
		want, slowErr := re.whole.MatchString(input)
		if err == nil && slowErr == nil && got != want {
			t.Fatalf("%#q on %q = %v, but %v by backtracking", pattern, input, got, want)
		}
		if out, err := re.ReplaceAll(input, "$0"); err == nil && out != input {
			t.Fatalf("%#q: replacing each match in %q by itself gives %q", pattern, input, out)
		}
	})
}

func BenchmarkMatches(b *testing.B) {
	for _, pattern := range []string{`prod\.orders\..*`, `(?!_).*(?<!\.dlq)`} {
		b.Run(pattern, func(b *testing.B) {
			re := mustCompile(b, pattern)
			for b.Loop() {
				_, _ = re.Matches("prod.orders.europe-west")
			}
		})
	}
}
