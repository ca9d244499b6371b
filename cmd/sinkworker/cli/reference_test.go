package cli

import (
	"flag"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/broker"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/worker"
)

const (
	referencePath = "../../../docs/keys.md"
	regenerate    = "go test ./cmd/sinkworker/cli -run TestKeyReference -update-keys"

	// With fewer keys in common, a table is easier to read than a pointer to one.
	fewestShared = 4
)

var updateKeys = flag.Bool("update-keys", false, "rewrite docs/keys.md")

func TestKeyReference(t *testing.T) {
	want := keyReference(builtIn())
	if *updateKeys {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(referencePath)
	if diff := cmp.Diff(string(got), want); err != nil || diff != "" {
		t.Fatalf("docs/keys.md is stale (read error: %v). To regenerate it, run\n\n\t%s\n\n%.2000s", err, regenerate, diff)
	}
}

func TestSharedKeysAreListedOnce(t *testing.T) {
	own := connect.Keys{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}, {Name: "size", Default: "1"}, {Name: "ours"}}
	vendor := own[:5].With(
		connect.Key{Name: "size", Default: "2"},
		connect.Key{Name: "theirs", Type: connect.IntKey, Range: connect.AtLeast(1), Required: true, Help: "x|y <z>"},
		connect.Key{Name: "tune", Effect: connect.Ignored},
		connect.Key{Name: "magic", Default: "off", Effect: connect.Refused, Help: "No."},
	)
	var r reference
	r.keys("own", own)
	r.Reset()
	r.keys("vendor", vendor)
	want := "\nIt has the keys of [own](#own), without `ours`.\n" +
		"\nOther defaults: `size` is `2`.\n" +
		"\n| key | type | default | meaning |\n|---|---|---|---|\n" +
		"| `theirs` | int, from 1 | required | x\\|y \\<z> |\n" +
		"| `magic` | string | `off` | Not supported. No. |\n" +
		"\nAccepted, with no effect: `tune`.\n"
	if diff := cmp.Diff(r.String(), want); diff != "" {
		t.Error(diff)
	}
}

// reference is the page so far.
type reference struct {
	strings.Builder
	sections []section
}

type section struct {
	title string
	keys  connect.Keys
}

func keyReference(registry *connect.Registry) string {
	var r reference
	fmt.Fprintf(&r, "# Keys\n\n<!-- Generated from the declared keys by: %s -->\n", regenerate)
	r.paragraph("Every key of the worker, the connectors and the built-in classes. `sinkworker plugins CLASS` lists one class's in\n" +
		"full, and [Configuration](configuration.md) covers files and variables.")
	r.paragraph("A name that ends in `*` stands for every key with that prefix. Further names in a row are aliases. A key that is\n" +
		"\"not supported\" is an error unless it has its default. One with \"no effect\" is a warning, as is an unknown one.\n" +
		"Where a section has the keys of an earlier one, it lists only those that are new or differ.")
	links := []string{link("Worker"), link("Kafka clients"), link("Embedded broker"), link("Every connector")}
	for _, kind := range kindsOf(registry) {
		links = append(links, link(kind.title))
	}
	r.paragraph(strings.Join(links, " · "))

	r.section("##", "Worker", "The worker also takes the keys of the next two sections.",
		without(workerKeys(), slices.Concat(kafka.ConnectionKeys, broker.Keys)))
	r.section("##", "Kafka clients", "In the worker's config with no prefix, these apply to every client.", kafka.ConnectionKeys)
	for _, role := range []kafka.Role{kafka.Admin, kafka.Consumer, kafka.Producer} {
		about := fmt.Sprintf("Behind `%s.` in the worker's config, or `%[1]s.override.` in a connector's.", role)
		r.section("###", string(role), about, role.Keys())
	}
	r.section("##", "Embedded broker", "These count only while `bootstrap.servers` is unset.", broker.Keys)
	r.section("##", "Every connector", "A connector has these beside the keys of its class.", worker.ConnectorKeys())
	for _, kind := range kindsOf(registry) {
		r.paragraph("## " + kind.title)
		r.paragraph(kindUsage[kind.title])
		r.classes(kind.classes)
	}
	return r.String()
}

var kindUsage = map[string]string{
	"Connectors": "The values of `connector.class`.",
	"Converters": "Their keys go behind `key.converter.`, `value.converter.` or `header.converter.`.",
	"Transforms": "Their keys go behind `transforms.ALIAS.`, beside `type`, `predicate` and `negate`.",
	"Predicates": "Their keys go behind `predicates.ALIAS.`, beside `type`.",
}

func (r *reference) classes(classes connect.Classes[any]) {
	twins := func(a, b *connect.Class[any]) bool {
		stem, ok := strings.CutSuffix(a.Name, "$Key")
		return ok && b.Name == stem+"$Value" && reflect.DeepEqual(a.Keys, b.Keys)
	}
	for i, class := range classes {
		if i+1 < len(classes) && twins(class, classes[i+1]) {
			continue
		}
		title, about := class.Name, escape(class.Help)
		if found, _ := classes.Find(shortName(title)); found == class {
			title = shortName(title)
		}
		if i > 0 && twins(classes[i-1], class) {
			title, about = strings.TrimSuffix(title, "$Value"), about+" With `$Key`, it works on the key."
		}
		names := append([]string{class.Name}, class.Aliases...)
		if !slices.Equal(names, []string{title}) {
			about = codeList(names) + ". " + about
		}
		setByWorker := connect.Keys{{Name: connect.ConverterTypeKey}}
		r.section("###", title, about, without(class.Keys, setByWorker))
	}
}

func (r *reference) section(level, title, about string, keys connect.Keys) {
	r.paragraph(level + " " + title)
	r.paragraph(about)
	r.keys(title, keys)
}

func (r *reference) paragraph(text string) {
	if text != "" {
		r.WriteString("\n" + text + "\n")
	}
}

// keys describes a section's keys, as far as no earlier section has.
func (r *reference) keys(title string, all connect.Keys) {
	keys := r.inherit(all)
	for _, earlier := range r.sections {
		shared := slices.DeleteFunc(slices.Clone(keys), func(k connect.Key) bool { return k.Effect == connect.Ignored || !holds(earlier.keys, k) })
		if len(shared) >= fewestShared {
			r.paragraph(fmt.Sprintf("As for %s: %s.", link(earlier.title), codeList(namesOf(shared))))
			keys = without(keys, shared)
		}
	}
	r.sections = append(r.sections, section{title, all})

	var rows []string
	var ignored connect.Keys
	for _, key := range keys {
		if key.Effect == connect.Ignored {
			ignored = append(ignored, key)
			continue
		}
		cells := []string{codeList(namesOf(connect.Keys{key})), typeCell(key), defaultOf(key, "`%s`"), escape(helpOf(key))}
		for i, cell := range cells {
			cells[i] = strings.ReplaceAll(cell, "|", `\|`)
		}
		rows = append(rows, "| "+strings.Join(cells, " | ")+" |")
	}
	if rows != nil {
		r.paragraph("| key | type | default | meaning |\n|---|---|---|---|\n" + strings.Join(rows, "\n"))
	}
	if ignored != nil {
		r.paragraph("Accepted, with no effect: " + codeList(namesOf(ignored)) + ".")
	}
}

// inherit points to the earlier section that is most like keys, if one is near
// enough, and returns the keys that are left to describe.
func (r *reference) inherit(keys connect.Keys) (rest connect.Keys) {
	var base section
	best := fewestShared - 1
	for _, earlier := range r.sections {
		saved := -len(without(earlier.keys, keys))
		for _, key := range keys {
			if holds(earlier.keys, key) || differsInDefault(earlier.keys, key) {
				saved++
			}
		}
		if saved > best {
			base, best = earlier, saved
		}
	}
	if base.title == "" {
		return keys
	}

	sentence := "It has the keys of " + link(base.title)
	if lacking := without(base.keys, keys); len(lacking) > 0 {
		sentence += ", without " + codeList(namesOf(lacking))
	}
	r.paragraph(sentence + ".")
	var defaults []string
	for _, key := range keys {
		switch {
		case holds(base.keys, key):
		case differsInDefault(base.keys, key):
			defaults = append(defaults, fmt.Sprintf("`%s` is %s", key.Name, defaultOf(key, "`%s`")))
		default:
			rest = append(rest, key)
		}
	}
	if defaults != nil {
		r.paragraph("Other defaults: " + strings.Join(defaults, ", ") + ".")
	}
	return rest
}

func holds(keys connect.Keys, key connect.Key) bool {
	return slices.ContainsFunc(keys, func(k connect.Key) bool { return k.Name == key.Name && reflect.DeepEqual(k, key) })
}

func differsInDefault(keys connect.Keys, key connect.Key) bool {
	other, _ := keys.Find(key.Name)
	key.Default, key.Required = other.Default, other.Required
	return reflect.DeepEqual(key, other)
}

// without returns the keys whose names are not among the others.
func without(keys, others connect.Keys) connect.Keys {
	return slices.DeleteFunc(slices.Clone(keys), func(key connect.Key) bool {
		return slices.ContainsFunc(others, func(other connect.Key) bool { return other.Name == key.Name })
	})
}

func namesOf(keys connect.Keys) (names []string) {
	for _, key := range keys {
		names = append(append(names, key.Name), key.Aliases...)
	}
	return names
}

func typeCell(key connect.Key) string {
	text := escape(typeOf(key))
	if key.Range != nil {
		if text += fmt.Sprint(", from ", key.Range.Min); key.Range.Max < math.MaxInt64 {
			text += fmt.Sprint(" to ", key.Range.Max)
		}
	}
	return text
}

func codeList(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

func link(title string) string {
	return fmt.Sprintf("[%s](#%s)", title, strings.NewReplacer(" ", "-", ".", "", "$", "").Replace(strings.ToLower(title)))
}

var escape = strings.NewReplacer(`\`, `\\`, "<", `\<`, "*", `\*`, "$", `\$`, "__", `\_\_`, "\n", " ").Replace
