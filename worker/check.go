package worker

import (
	"maps"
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

// maxCrossChecks bounds the pairs of patterns and dead-letter topics that are
// compared, which only gives warnings.
const maxCrossChecks = 500 * 500

// Check checks connectors' configs without connecting to anything, each by
// itself and against the others and those that are declared.
func (w *Worker) Check(configs ...map[string]string) []Report {
	groups, reserved := w.fleet.snapshot()
	plans := make([]*plan, len(configs))
	for i, props := range configs {
		p := w.plan(props)
		p.closeSink()
		plans[i], groups[p.name] = p, w.groupOf(p.name, props)
		if p.errors.topic != "" {
			reserved[p.errors.topic] = deadLettersOf(p.name)
		}
	}
	if len(plans)*len(reserved) > maxCrossChecks {
		reserved = nil
	}
	reports := make([]Report, len(plans))
	for i, p := range plans {
		problems := append(connect.ProblemsOf(checkGroup(p.name, groups[p.name], groups)), p.leftOut(reserved)...)
		reports[i] = Report{Problems: append(p.problems, p.redactor.Problems(problems)...), Keys: p.keys}
	}
	return reports
}

// leftOut warns of the dead-letter topics that p's pattern matches and does not read.
func (p *plan) leftOut(reserved map[string]string) (problems connect.Problems) {
	for _, topic := range slices.Sorted(maps.Keys(reserved)) {
		if topic != p.errors.topic && p.reads(topic) && p.selector.IsPattern() {
			problems = append(problems, connect.Problem{Key: "topics.pattern", Warning: true,
				Message: "it leaves out " + topic + ", since " + reserved[topic] + "; to read it, name it in topics"})
		}
	}
	return problems
}
