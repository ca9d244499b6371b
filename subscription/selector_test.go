package subscription

import (
	"strings"
	"testing"
)

type props = map[string]string

func TestSelects(t *testing.T) {
	for _, c := range []struct {
		props   props
		yes, no string
	}{
		{props{"topics": " b, a ,,b", "topics.pattern": " "}, "a b", "c ab"},
		{props{"topics.regex": `orders\..*`, "topics": ","}, "orders.eu", "orders my.orders.eu"},
		{props{"topics.pattern": `[a-z&&[^x]]+`, "topics.exclude.pattern": "tmp|t"}, "a tmpa", "x tmp t"},
		{props{"topics.pattern": `a|ab|[[:digit:]]|\Qc.`, "topics.pattern.type": "RE2"}, "a ab 7 c.", "abc ba d cx"},
	} {
		cfg := Keys().Parse(c.props)
		s, err := NewSelector(cfg)
		if err != nil || len(cfg.Problems()) > 0 {
			t.Fatalf("%v: %v, %v", c.props, err, cfg.Problems())
		}
		for want, names := range map[bool]string{true: c.yes, false: c.no} {
			for name := range strings.FieldsSeq(names) {
				if got, err := s.Selects(name); got != want || err != nil {
					t.Errorf("%v selects %s = %v, %v, want %v", s, name, got, err, want)
				}
			}
		}
	}
}

func TestProblems(t *testing.T) {
	for _, c := range []struct {
		props   props
		want    string
		warning bool
	}{
		{props{}, "topics: one of topics and topics.pattern (or topics.regex)", false},
		{props{"topics": "a", "topics.regex": "b"}, "both are set", false},
		{props{"topics": "orders.*"}, "belongs in topics.pattern", false},
		{props{"topics": "a", "topics.exclude.pattern": "a"}, "topics.exclude.pattern: it applies only", false},
		{props{"topics.regex": "*.events"}, "topics.regex: invalid pattern", false},
		{props{"topics.pattern": "*.events", "topics.pattern.type": "re2"}, "`.*\\.events`", false},
		{props{"topics.pattern": ".*", "topics.exclude.pattern": "("}, "topics.exclude.pattern: invalid", false},
		{props{"topics.pattern": "orders-*"}, "`orders-.*`", true},
		{props{"topics.pattern": `orders\\..*`}, "matches a backslash", true},
		{props{"topics.pattern": "a,b"}, "comma", true},
		{props{"topics.pattern": `"a.*"`}, "at each end", true},
	} {
		cfg := Keys().Parse(c.props)
		_, err := NewSelector(cfg)
		got := cfg.Problems()
		if len(got) != 1 || !strings.Contains(got.Error(), c.want) || got[0].Warning != c.warning || (err == nil) != c.warning {
			t.Errorf("%v: problems %v and error %v, want %q", c.props, got, err, c.want)
		}
	}
}
