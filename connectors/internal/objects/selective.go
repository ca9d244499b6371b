package objects

import (
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/format"
)

// UsesKey implements [connect.Selective].
func (s *Sink) UsesKey(*connect.Record) bool { return s.writes(format.Key) }

// UsesHeader implements [connect.Selective].
func (s *Sink) UsesHeader(string) bool { return s.writes(format.Headers) }

// TakesWrittenJSON implements [connect.JSONTaker].
func (s *Sink) TakesWrittenJSON() bool {
	return !s.config.NamesHoldValues && !s.config.ClockReadsValues &&
		!slices.ContainsFunc(s.config.Outputs, func(o Output) bool { return o.Format.Kind != format.JSON })
}

func (s *Sink) writes(field format.Field) bool {
	return slices.ContainsFunc(s.config.Outputs, func(o Output) bool { return slices.Contains(o.Format.Fields, field) })
}
