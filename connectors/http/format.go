package http

import (
	"fmt"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/placeholder"
	"github.com/sinkworker/sinkworker/internal/java/regex"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
)

// style says how a value becomes text.
type style int

const (
	javaText   style = iota // strings and bytes as they are, the rest as Java prints it
	textOrJSON              // strings and bytes as they are, the rest as JSON
	allJSON
)

// format turns records into a request's body.
type format struct {
	style                     style
	spell                     spelling // of the variables
	json                      connect.JSONOptions
	rewrites                  []rewrite
	prefix, separator, suffix string
	labelled                  bool // with a Content-Type, where the config has none
}

func isText(d connect.Data) bool {
	_, isDecimal := d.Schema.Scale()
	return d.Value.Type() == connect.String && !d.IsWrittenJSON() || d.Value.Type() == connect.Bytes && !isDecimal
}

// appendRecord returns dst as it was if it fails.
func (f *format) appendRecord(dst []byte, r *connect.Record) (out []byte, err error) {
	switch {
	case f.style != allJSON && isText(r.Value):
		out = append(dst, r.Value.Value.Text()...)
	case f.style == javaText:
		out = tostring.Append(dst, r.Value)
	default:
		out, err = r.Value.AppendJSON(dst, f.json)
	}
	if err != nil || f.rewrites == nil {
		return out, err
	}
	text := string(out[len(dst):])
	for _, rewrite := range f.rewrites {
		if text, err = rewrite.pattern.ReplaceAll(text, fillReplacement(rewrite.replacement, r, f.spell)); err != nil {
			return dst, fmt.Errorf("regex.patterns: %w", err)
		}
	}
	return append(dst, text...), nil
}

// contentType describes a body of count records, from the first of them.
func (f *format) contentType(first connect.Data, count int) string {
	switch {
	case f.style != allJSON && isText(first) && first.Value.Type() == connect.Bytes:
		return "application/octet-stream"
	case f.style == javaText || f.style == textOrJSON && isText(first):
		return "text/plain; charset=UTF-8"
	case f.separator == "\n" && f.prefix == "":
		return "application/x-ndjson"
	case count > 1 && f.prefix == "":
		return "text/plain; charset=UTF-8" // JSON values side by side are not JSON
	}
	return "application/json"
}

// rewrite is one of Confluent's regex.patterns, with its replacement.
type rewrite struct {
	pattern     *regex.Regexp
	replacement placeholder.Template
}

func parseRewrites(cfg *connect.Config) (rewrites []rewrite) {
	const patternsKey, replacementsKey = "regex.patterns", "regex.replacements"
	if !cfg.IsSet(patternsKey) {
		return nil
	}
	separator := cfg.String("regex.separator")
	patterns, replacements := strings.Split(cfg.String(patternsKey), separator), strings.Split(rawOr(cfg, replacementsKey, ""), separator)
	if len(patterns) != len(replacements) {
		cfg.Errorf(replacementsKey, "it has %d items, and %s has %d", len(replacements), patternsKey, len(patterns))
		return nil
	}
	for i, text := range patterns {
		pattern, err := regex.Compile(text)
		if err != nil {
			cfg.Errorf(patternsKey, "%v", err)
			continue
		}
		replacement := placeholder.Parse(replacements[i])
		if err := pattern.CheckReplacement(fillReplacement(replacement, &connect.Record{}, javaSpelling)); err != nil {
			cfg.Errorf(replacementsKey, "%v", err)
		}
		rewrites = append(rewrites, rewrite{pattern, replacement})
	}
	return rewrites
}

var replacementQuoter = strings.NewReplacer(`\`, `\\`, `$`, `\$`)

// fillReplacement quotes the topic and the key, so that a $1 in one of them stays text.
func fillReplacement(replacement placeholder.Template, r *connect.Record, spell spelling) string {
	return replacement.Expand(func(name string) string {
		if name != topicVariable && name != keyVariable {
			return placeholder.Literal(name) // a named group
		}
		text, _ := spell(lookUp(r, name))
		return replacementQuoter.Replace(text)
	})
}
