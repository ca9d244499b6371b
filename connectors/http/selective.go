package http

import (
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

var (
	_ connect.Selective = (*sink)(nil)
	_ connect.JSONTaker = (*sink)(nil)
)

func (s *sink) UsesKey(*connect.Record) bool {
	return s.url.usesKey() || s.batchKey.usesKey() ||
		slices.ContainsFunc(s.rewrites, func(r rewrite) bool { return template(r.replacement).usesKey() })
}

func (s *sink) UsesHeader(string) bool { return false }

func (s *sink) TakesWrittenJSON() bool {
	return s.style != javaText && !s.url.usesValue() && !s.batchKey.usesValue()
}
