package elasticsearch

import (
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

var (
	_ connect.Selective = (*sink)(nil)
	_ connect.JSONTaker = (*sink)(nil)
)

func (s *sink) UsesKey(r *connect.Record) bool {
	keyIsID := (s.ids == fromKey || s.ids == fromKeyIfAny) && !slices.Contains(s.keylessTopics, r.Topic)
	return keyIsID || s.routing == "key"
}

func (s *sink) UsesHeader(name string) bool { return name != "" && name == s.versionHeader }

func (s *sink) TakesWrittenJSON() bool { return !s.needsSchema }
