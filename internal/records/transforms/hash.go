package transforms

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/toast"
)

var skipMissingKey = connect.Key{
	Name: "skip.missing.or.null", Type: connect.BoolKey, Default: "false",
	Help: "Whether a record in which it is missing or null passes unchanged, and does not fail.",
}

func missingOrNull(what string) error {
	return fmt.Errorf("%s is missing or null: to pass such records, set %s=true", what, skipMissingKey.Name)
}

// subject names a field in an error, or without one the whole.
func subject(field string) string {
	if field == "" {
		return "it"
	}
	return fmt.Sprintf("field %.200q", field)
}

func hashClass() dataClass {
	return dataClass{
		pkg: aivenPackage, name: "Hash",
		help: "Replaces the %s, or a text in it, with its hash in hexadecimal.",
		keys: connect.Keys{
			{Name: "field.name", Type: connect.StringKey, Protects: true, Help: "The field to hash. Dots lead to nested fields. If it is unset, the whole is hashed."},
			{Name: "function", Type: connect.StringKey, Required: true, Choices: []string{"md5", "sha1", "sha256"}, Help: "The hash function."},
			skipMissingKey,
		},
		new: newHasher,
	}
}

// hasher finds its field as MaskField does.
type hasher struct {
	field   string
	skips   bool
	digest  hash.Hash
	through dataTransform
	hashed  int // texts, in this record
}

func newHasher(cfg *connect.Config) dataTransform {
	t := &hasher{field: cfg.String("field.name"), skips: cfg.Bool(skipMissingKey.Name)}
	switch cfg.String("function") {
	case "md5":
		t.digest = md5.New()
	case "sha1":
		t.digest = sha1.New()
	default:
		t.digest = sha256.New()
	}
	t.through = &editWhole{editor: t}
	if t.field != "" {
		flat, rules := &maskField{editFields{edits: []fieldEdit{{name: t.field, editor: t}}}}, newRules(maskIt, t.field)
		t.through = &reacher{flat: flat, rules: rules, finder: newFinder(rules), mask: t}
	}
	return t
}

func (t *hasher) apply(arena *connect.Arena, r *connect.Record, d *connect.Data) error {
	t.hashed = 0
	if !d.Value.IsNull() {
		if err := t.through.apply(arena, r, d); err != nil {
			return err
		}
	}
	if t.hashed == 0 && !t.skips {
		return missingOrNull(subject(t.field))
	}
	return nil
}

func (t *hasher) schemaFor(s *connect.Schema) (*connect.Schema, error) { return s, nil }

func (t *hasher) edit(arena *connect.Arena, _ *connect.Schema, v connect.Value) (connect.Value, error) {
	if v.Type() != connect.String {
		return v, fmt.Errorf("only STRING is hashed, and it is %s: put a Cast to string first", v.Type())
	}
	t.hashed++
	if toast.Default.Matches(v) { // so that the sink keeps the hash that it has
		return v, nil
	}
	t.digest.Reset()
	t.digest.Write(v.Bytes())
	sum := t.digest.Sum(arena.Bytes(t.digest.Size())[:0])
	return connect.BorrowedString(hex.AppendEncode(arena.Bytes(2 * len(sum))[:0], sum)), nil
}
