package elasticsearch

import "testing"

func TestOnlyIDsFromTheServerMakeARewindDouble(t *testing.T) {
	for _, c := range []struct {
		props      props
		idempotent bool
	}{
		{nil, true},
		{props{ignoreKeyKey: "true"}, true},
		{props{ignoreKeyKey: "false", strategyKey: "none"}, true},
		{props{strategyKey: "none"}, false},
		{props{ignoreKeyKey: "false", strategyKey: "none", "topic.key.ignore": "logs"}, false},
	} {
		if s, err := tryBuild("elasticsearch", c.props); err != nil || s.Tuning().Idempotent != c.idempotent {
			t.Errorf("%v: want idempotent to be %v; the error is %v", c.props, c.idempotent, err)
		}
	}
}
