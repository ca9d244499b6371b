package pipeline

import "github.com/sinkworker/sinkworker/connect"

// Remover returns the first transform that takes a block out of a Debezium event,
// as the config calls it, or "". It tries them on a made-up event, whatever their
// predicates say, so the pipeline is of no other use afterwards.
func (p *Pipeline) Remover(block string) string {
	text := connect.Intern(connect.Schema{Type: connect.String, Optional: true})
	part := connect.Intern(connect.Schema{Type: connect.Struct, Optional: true, Fields: []connect.Field{{Name: "id", Schema: text}}})
	envelope := connect.Intern(connect.Schema{Type: connect.Struct, Name: "probe.Envelope", Fields: []connect.Field{
		{Name: "before", Schema: part}, {Name: "after", Schema: part}, {Name: "source", Schema: part}, {Name: block, Schema: part}, {Name: "op", Schema: text},
	}})
	filled := connect.StructValue([]connect.Value{connect.StringValue("1")})
	event := connect.Data{Schema: envelope, Value: connect.StructValue([]connect.Value{filled, filled, filled, filled, connect.StringValue("u")})}

	for _, s := range p.steps {
		if s.transform.instance == nil {
			continue
		}
		r := connect.Record{Topic: "probe", Value: event}
		keep, err := s.transform.instance.Apply(new(connect.Arena), &r)
		left, _ := r.Value.Field(block)
		if s.transform.class == unwrapClass || keep && err == nil && left.Value.IsNull() {
			return s.label
		}
	}
	return ""
}
