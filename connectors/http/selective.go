package http

import (
	"net/http"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

var (
	_ connect.Selective  = (*sink)(nil)
	_ connect.Overwriter = (*sink)(nil)
	_ connect.JSONTaker  = (*sink)(nil)
)

func (s *sink) UsesKey(*connect.Record) bool {
	return s.url.usesKey() || s.batchKey.usesKey() ||
		slices.ContainsFunc(s.rewrites, func(r rewrite) bool { return template(r.replacement).usesKey() })
}

// MayOverwrite is false for a POST to a fixed URL, which addresses nothing.
func (s *sink) MayOverwrite(r *connect.Record) bool {
	return s.method != http.MethodPost || s.UsesKey(r) || s.url.usesValue()
}

func (s *sink) UsesHeader(string) bool { return false }

func (s *sink) TakesWrittenJSON() bool {
	return s.style != javaText && !s.url.usesValue() && !s.batchKey.usesValue()
}
