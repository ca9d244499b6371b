package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// summary says how much of a fleet runs as it is, and what blocks the rest.
type summary struct {
	sinks, running, sources int
	blocked                 map[string][]string // connectors, by cause; a cause names its way out
}

// alias is what a config calls one of its transforms, which does not set two causes apart.
var alias = regexp.MustCompile(`^(transforms|predicates)\.[^.]+\.`)

func (s *summary) add(name string, problems connect.Problems) {
	if s.sinks++; problems.Err() == nil {
		s.running++
	}
	for _, p := range problems {
		p.Key = alias.ReplaceAllString(p.Key, "$1.*.")
		if cause := p.Error(); !p.Warning && !slices.Contains(s.blocked[cause], name) {
			if s.blocked == nil {
				s.blocked = map[string][]string{}
			}
			s.blocked[cause] = append(s.blocked[cause], name)
		}
	}
}

func (s *summary) print(out io.Writer) {
	const namesShown = 5
	fmt.Fprintf(out, "%d of %d sink connectors will run here.\n", s.running, s.sinks)
	if s.sources > 0 {
		fmt.Fprintf(out, "Source connectors, to keep in Kafka Connect: %d.\n", s.sources)
	}
	if len(s.blocked) > 0 {
		fmt.Fprintln(out, "What blocks the rest, commonest first:")
	}
	for _, cause := range slices.SortedFunc(maps.Keys(s.blocked), func(a, b string) int {
		return cmp.Or(len(s.blocked[b])-len(s.blocked[a]), strings.Compare(a, b))
	}) {
		names := s.blocked[cause]
		shown := strings.Join(names[:min(len(names), namesShown)], ", ")
		if len(names) > namesShown {
			shown += fmt.Sprintf(" and %d more", len(names)-namesShown)
		}
		fmt.Fprintf(out, "%5d  %s\n       in %s\n", len(names), cause, shown)
	}
}
