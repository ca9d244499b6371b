package file

import "github.com/sinkworker/sinkworker/connect"

var _ connect.Selective = (*sink)(nil)

func (s *sink) UsesKey(*connect.Record) bool { return s.wholeRecords }

func (s *sink) UsesHeader(string) bool { return s.wholeRecords }
