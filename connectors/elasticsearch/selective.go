package elasticsearch

import (
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

var (
	_ connect.Selective  = (*sink)(nil)
	_ connect.Overwriter = (*sink)(nil)
	_ connect.JSONTaker  = (*sink)(nil)
)

// MayOverwrite reports whether the key is the document's ID.
func (s *sink) MayOverwrite(r *connect.Record) bool {
	return (s.ids == fromKey || s.ids == fromKeyIfAny) && !slices.Contains(s.keylessTopics, r.Topic)
}

func (s *sink) UsesKey(r *connect.Record) bool { return s.MayOverwrite(r) || s.routing == "key" }

func (s *sink) UsesHeader(name string) bool { return name != "" && name == s.versionHeader }

func (s *sink) TakesWrittenJSON() bool { return !s.needsSchema }
