package connect

import (
	"fmt"
	"slices"
	"strings"
)

// Class describes a sink, converter, transform or predicate that a config can
// name.
type Class[T any] struct {
	Name    string
	Aliases []string
	Help    string
	Keys    Keys

	// New makes an instance, without connecting to anything or changing any
	// file, since validation calls it too. It is called even if cfg already
	// holds errors, and may record more on cfg or return one.
	New func(cfg *Config) (T, error)
}

// Build checks props and makes an instance, which is of use only if the
// problems hold no error.
func (c *Class[T]) Build(props map[string]string) (T, Problems) {
	cfg := c.Keys.Parse(props)
	instance, err := c.New(cfg)
	cfg.Report(ProblemsOf(err)...)
	return instance, cfg.Problems()
}

// Registry holds the classes that a worker knows. The zero value is empty.
type Registry struct {
	Sinks      Classes[Sink]
	Converters Classes[Converter]
	Transforms Classes[Transform]
	Predicates Classes[Predicate]
}

// Classes is the classes of one kind, in the order that they were added.
type Classes[T any] []*Class[T]

// Add adds classes. It panics if a name is taken, since that is a mistake in
// the build.
func (cs *Classes[T]) Add(classes ...Class[T]) {
	for _, class := range classes {
		for _, name := range class.names() {
			if len(cs.matching(func(known string) bool { return known == name })) > 0 {
				panic("connect: class " + name + " is registered twice")
			}
		}
		*cs = append(*cs, &class)
	}
}

// Find returns the class that name means: a name or alias in any letter case,
// or, as in Connect, a Java name without its package, and then perhaps without
// a final "Connector" or "Converter".
func (cs Classes[T]) Find(name string) (*Class[T], error) {
	name = strings.TrimSpace(name)
	for _, means := range []func(known string) bool{
		func(known string) bool { return known == name },
		func(known string) bool { return strings.EqualFold(known, name) },
		func(known string) bool { return isShortName(name, known) },
	} {
		switch found := cs.matching(means); len(found) {
		case 0:
		case 1:
			return found[0], nil
		default:
			var names []string
			for _, class := range found {
				names = append(names, class.Name)
			}
			return nil, fmt.Errorf("%q fits more than one class: write %s", name, strings.Join(names, " or "))
		}
	}
	if IsSource(name) {
		return nil, fmt.Errorf("%.200q is a source connector, and only sinks run here: keep it in Kafka Connect", name)
	}
	var known []string
	for _, class := range cs {
		known = append(known, class.names()...)
	}
	return nil, fmt.Errorf("no class is named %.200q%s", name, didYouMean(nearest(name, known, maxClassTypos)))
}

// IsSource reports whether a Java class is a source connector.
// It knows Debezium's and MirrorMaker's classes too, whose names don't say so.
func IsSource(class string) bool {
	capturesChanges := strings.HasPrefix(class, "io.debezium.connector.") && !strings.Contains(class, ".jdbc.")
	named := strings.Contains(class, "Source") || capturesChanges || strings.Contains(class, ".mirror.") || strings.Contains(class, "Datagen")
	return named && !strings.Contains(class, "Sink") && (strings.HasSuffix(class, "Connector") || strings.HasSuffix(class, "Source"))
}

func (cs Classes[T]) matching(means func(known string) bool) Classes[T] {
	var found Classes[T]
	for _, class := range cs {
		if slices.ContainsFunc(class.names(), means) {
			found = append(found, class)
		}
	}
	return found
}

func (c *Class[T]) names() []string { return append([]string{c.Name}, c.Aliases...) }

func isShortName(short, full string) bool {
	simple := full[strings.LastIndexByte(full, '.')+1:]
	return strings.EqualFold(simple, short) ||
		strings.EqualFold(simple, short+"Connector") || strings.EqualFold(simple, short+"Converter")
}
