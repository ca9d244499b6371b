// Package redact takes secrets out of text that leaves the process. Our own
// messages hold none, but a driver's or a server's may quote what it was sent.
package redact

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	// Hidden stands in for a secret.
	Hidden = "[hidden]"

	hiddenData = "[data: see errors.log.include.messages]"

	// A shorter secret would be found inside ordinary words and numbers.
	shortestSecret = 4
)

// A message that was cut short may lack the last mark.
var quoted = regexp.MustCompile(connect.QuoteStart + "[^" + connect.QuoteEnd + "]*" + connect.QuoteEnd + "?")

// Redactor hides a set of secrets. The zero value hides none.
type Redactor struct {
	replacer *strings.Replacer

	// HidesData also hides what [connect.Quote] has marked.
	HidesData bool
}

// New returns a Redactor for the secrets, as they are and as Go quotes them.
func New(secrets ...string) Redactor {
	var spellings []string
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); len(secret) >= shortestSecret {
			literal := strconv.Quote(secret)
			spellings = append(spellings, secret, literal[1:len(literal)-1])
		}
	}
	if spellings == nil {
		return Redactor{}
	}
	// The longest goes first, in case one secret starts another.
	slices.SortFunc(spellings, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, spelling := range spellings {
		pairs = append(pairs, spelling, Hidden)
	}
	return Redactor{replacer: strings.NewReplacer(pairs...)}
}

// Text returns s without the secrets.
func (r Redactor) Text(s string) string {
	if r.HidesData && strings.Contains(s, connect.QuoteStart) {
		s = quoted.ReplaceAllLiteralString(s, hiddenData)
	}
	if r.replacer == nil {
		return s
	}
	return r.replacer.Replace(s)
}

// Fragments is for a message about a value that a provider supplied. It may
// quote just a part of the value, which a Redactor would not recognise.
func Fragments(message string, secrets []string) string {
	const fragment = shortestSecret + 2
	known := make(map[string]bool)
	for _, secret := range secrets {
		for i := range len(secret) - fragment + 1 {
			known[strings.ToLower(secret[i:i+fragment])] = true
		}
	}
	var clean strings.Builder
	for i, hiddenTo := 0, -1; i < len(message); i++ {
		if i+fragment <= len(message) && known[strings.ToLower(message[i:i+fragment])] {
			if i > hiddenTo {
				clean.WriteString(Hidden)
			}
			hiddenTo = i + fragment
		} else if i >= hiddenTo {
			clean.WriteByte(message[i])
		}
	}
	return strings.ToValidUTF8(clean.String(), "")
}

// Err returns err, or its text alone if that had to change.
func (r Redactor) Err(err error) error {
	if err == nil || r.Text(err.Error()) == err.Error() {
		return err
	}
	return errors.New(r.Text(err.Error()))
}

// Problems returns a copy of the problems without the secrets.
func (r Redactor) Problems(problems connect.Problems) connect.Problems {
	problems = slices.Clone(problems)
	for i := range problems {
		problems[i].Message = r.Text(problems[i].Message)
	}
	return problems
}

// Logger returns a logger that hides the secrets in messages and attributes.
func (r Redactor) Logger(log *slog.Logger) *slog.Logger {
	if r == (Redactor{}) {
		return log
	}
	return slog.New(redactingHandler{log.Handler(), r})
}

func (r Redactor) attr(a slog.Attr) slog.Attr {
	switch value := a.Value.Resolve(); value.Kind() {
	case slog.KindString, slog.KindAny, slog.KindGroup:
		if text := fmt.Sprint(value); r.Text(text) != text {
			return slog.String(a.Key, r.Text(text))
		}
	default:
	}
	return a
}

type redactingHandler struct {
	slog.Handler
	redactor Redactor
}

func (h redactingHandler) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, h.redactor.Text(record.Message), record.PC)
	record.Attrs(func(a slog.Attr) bool {
		clean.AddAttrs(h.redactor.attr(a))
		return true
	})
	return h.Handler.Handle(ctx, clean)
}

func (h redactingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	clean := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		clean[i] = h.redactor.attr(a)
	}
	return redactingHandler{h.Handler.WithAttrs(clean), h.redactor}
}

func (h redactingHandler) WithGroup(name string) slog.Handler {
	return redactingHandler{h.Handler.WithGroup(name), h.redactor}
}
