package sql

import (
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

var _ connect.Selective = (*sink)(nil)

func (s *sink) UsesKey(*connect.Record) bool { return s.keyMode == keyFromKey }

func (s *sink) UsesHeader(name string) bool {
	return s.keyMode == keyFromHeader && (len(s.keyFields) == 0 || slices.Contains(s.keyFields, name))
}
