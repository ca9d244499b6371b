package file

import "github.com/sinkworker/sinkworker/connect"

var (
	_ connect.Selective = (*sink)(nil)
	_ connect.JSONTaker = (*sink)(nil)
)

func (s *sink) UsesKey(*connect.Record) bool { return s.format == "record" }

func (s *sink) UsesHeader(string) bool { return s.format == "record" }

func (s *sink) TakesWrittenJSON() bool { return s.format != javaFormat }
