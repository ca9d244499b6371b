package worker

import (
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

// Report is the result of checking one connector's config.
type Report struct {
	// Problems holds no secret. The config runs if Problems.Err is nil.
	Problems connect.Problems

	// Keys are all that apply: every connector's, the sink's and the transforms'.
	Keys connect.Keys
}

// maxCrossChecks bounds the pairs of connectors that are compared, which only
// gives warnings.
const maxCrossChecks = 500 * 500

// Check checks connectors' configs without connecting to anything, each by
// itself and against the others and those that are running.
func (w *Worker) Check(configs ...map[string]string) []Report {
	plans := make([]*plan, len(configs))
	for i, props := range configs {
		plans[i] = w.plan(props)
		plans[i].closeSink()
	}
	others := slices.Clone(plans)
	for _, c := range w.running() {
		others = append(others, c.plan)
	}
	if len(plans)*len(others) > maxCrossChecks {
		others = nil
	}
	reports := make([]Report, len(plans))
	for i, p := range plans {
		reports[i] = Report{Problems: append(p.problems, p.deadLetterReaders(others)...), Keys: p.keys}
	}
	return reports
}

// deadLetterReaders warns of dead letters that pass between p and the others.
func (p *plan) deadLetterReaders(others []*plan) connect.Problems {
	var problems connect.Problems
	for _, other := range others {
		warn := func(key, message string) {
			problems = append(problems, connect.Problem{Key: key, Message: other.redactor.Text(message), Warning: true})
		}
		if other.name != p.name && other.reads(p.errors.topic) {
			warn(deadTopicKey, "connector "+other.name+" selects "+p.errors.topic+", so it will read these dead letters")
		}
		if other.name != p.name && p.reads(other.errors.topic) {
			warn(nameKey, "this connector selects "+other.errors.topic+", the dead-letter topic of connector "+other.name)
		}
	}
	return p.redactor.Problems(problems)
}
