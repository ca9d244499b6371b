package cli

import (
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/control/config"
)

// describe returns a problem as "file:line: key: cause".
func describe(file *config.File, p connect.Problem) string {
	if p.Warning {
		p.Message = "warning: " + p.Message
	}
	return file.Locate(p.Key) + ": " + p.Error()
}

func inFileOrder(file *config.File, problems connect.Problems) connect.Problems {
	problems = slices.Clone(problems)
	slices.SortStableFunc(problems, func(a, b connect.Problem) int { return file.Lines[a.Key] - file.Lines[b.Key] })
	return problems
}

func printProblems(out io.Writer, file *config.File, problems connect.Problems) {
	for _, p := range inFileOrder(file, problems) {
		_, _ = fmt.Fprintln(out, describe(file, p))
	}
}

func logProblems(log *slog.Logger, file *config.File, problems connect.Problems) {
	for _, p := range inFileOrder(file, problems) {
		if text := file.Locate(p.Key) + ": " + p.Error(); p.Warning {
			log.Warn(text)
		} else {
			log.Error(text)
		}
	}
}

// withoutEchoes leaves out the errors of keys whose placeholder is unresolved,
// which would only complain of the placeholder's own text.
func withoutEchoes(problems, unresolved connect.Problems) connect.Problems {
	return slices.DeleteFunc(slices.Clone(problems), func(p connect.Problem) bool {
		return !p.Warning && !slices.Contains(unresolved, p) && slices.ContainsFunc(unresolved, func(u connect.Problem) bool { return u.Key == p.Key })
	})
}
