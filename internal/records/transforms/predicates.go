package transforms

import (
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/regex"
)

func filterClass() connect.Class[connect.Transform] {
	return connect.Class[connect.Transform]{
		Name: transformPackage + "Filter",
		Help: "Drops every record that it is applied to. Give it a predicate.",
		New:  func(*connect.Config) (connect.Transform, error) { return filter{}, nil },
	}
}

type filter struct{}

func (filter) Apply(*connect.Arena, *connect.Record) (bool, error) { return false, nil }

func hasHeaderKeyClass() connect.Class[connect.Predicate] {
	return connect.Class[connect.Predicate]{
		Name: predicatePackage + "HasHeaderKey",
		Help: "Holds for a record that has a header of some name.",
		Keys: connect.Keys{{Name: "name", Type: connect.StringKey, Required: true, Help: "The header's name."}},
		New:  func(cfg *connect.Config) (connect.Predicate, error) { return hasHeaderKey(cfg.String("name")), nil },
	}
}

type hasHeaderKey string

func (p hasHeaderKey) Test(r *connect.Record) (bool, error) {
	return headerIndex(r, string(p)) >= 0, nil
}

func headerIndex(r *connect.Record, name string) int {
	return slices.IndexFunc(r.Headers, func(h connect.Header) bool { return h.Key == name })
}

func recordIsTombstoneClass() connect.Class[connect.Predicate] {
	return connect.Class[connect.Predicate]{
		Name: predicatePackage + "RecordIsTombstone",
		Help: "Holds for a record whose value is null.",
		New:  func(*connect.Config) (connect.Predicate, error) { return recordIsTombstone{}, nil },
	}
}

type recordIsTombstone struct{}

func (recordIsTombstone) Test(r *connect.Record) (bool, error) { return r.Value.Value.IsNull(), nil }

func topicNameMatchesClass() connect.Class[connect.Predicate] {
	return connect.Class[connect.Predicate]{
		Name: predicatePackage + "TopicNameMatches",
		Help: "Holds for a record whose topic, as routed so far, a pattern matches whole.",
		Keys: connect.Keys{{Name: "pattern", Type: connect.StringKey, Required: true, Help: "A Java regular expression."}},
		New: func(cfg *connect.Config) (connect.Predicate, error) {
			return &topicNameMatches{regex: compileRegex(cfg, "pattern")}, nil
		},
	}
}

type topicNameMatches struct {
	regex  *regex.Regexp
	topics topicCache[bool]
}

func (p *topicNameMatches) Test(r *connect.Record) (bool, error) {
	matches, err := p.topics.get(r.Topic, p.regex.Matches)
	return matches, blameRegex("pattern", err)
}
