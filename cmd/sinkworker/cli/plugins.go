package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sinkworker/sinkworker/connect"
)

func (a *app) pluginsCommand() *cobra.Command {
	var workerPath string
	cmd := &cobra.Command{
		Use:   "plugins [--worker WORKER] [CLASS]",
		Short: "List connectors, converters and transforms, or one's keys",
		Example: `  sinkworker plugins
  sinkworker plugins file
  sinkworker plugins RegexRouter`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeClass,
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := a.loadSetup(cmd.Context(), workerPath)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				a.printClasses(s.registry)
				return nil
			}
			return a.printClass(s.registry, args[0])
		},
	}
	addWorkerFlag(cmd, &workerPath, "include the plugins on this worker's plugin.path")
	return cmd
}

// completeClass offers only what is compiled in, since a Tab must start no plugin.
func (a *app) completeClass(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var names []cobra.Completion
	all := allClasses(a.registry)
	for _, class := range all {
		if strings.HasSuffix(class.Name, "$Key") {
			continue
		}
		full := strings.TrimSuffix(class.Name, "$Value")
		name := shortName(full)
		if found, _ := findClass(all, name); found != class || !strings.HasPrefix(name, typed) {
			name = full
		}
		if strings.HasPrefix(name, typed) {
			names = append(names, cobra.CompletionWithDesc(name, class.Help))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// shortName is a Java class's name without its package.
func shortName(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }

// classKind is the classes of one kind, with their types erased.
type classKind struct {
	title   string
	classes connect.Classes[any]
}

func kindsOf(r *connect.Registry) []classKind {
	return []classKind{
		kindOf("Connectors", r.Sinks), kindOf("Converters", r.Converters),
		kindOf("Transforms", r.Transforms), kindOf("Predicates", r.Predicates),
	}
}

func kindOf[T any](title string, classes connect.Classes[T]) classKind {
	kind := classKind{title: title}
	for _, c := range classes {
		kind.classes = append(kind.classes, &connect.Class[any]{Name: c.Name, Aliases: c.Aliases, Help: c.Help, Keys: c.Keys})
	}
	return kind
}

func allClasses(r *connect.Registry) (all connect.Classes[any]) {
	for _, kind := range kindsOf(r) {
		all = append(all, kind.classes...)
	}
	return all
}

// findClass lets Cast stand for Cast$Value, which a shell would take for a variable.
func findClass(classes connect.Classes[any], name string) (*connect.Class[any], error) {
	class, err := classes.Find(name)
	if twin, twinErr := classes.Find(name + "$Value"); err != nil && twinErr == nil {
		return twin, nil
	}
	return class, err
}

func (a *app) printClasses(registry *connect.Registry) {
	for _, kind := range kindsOf(registry) {
		a.printf("%s\n", kind.title)
		for _, class := range kind.classes {
			a.printf("  %s\n", strings.Join(append([]string{class.Name}, class.Aliases...), ", "))
			if class.Help != "" {
				a.printf("      %s\n", class.Help)
			}
		}
		a.printf("\n")
	}
	a.printf("Run 'sinkworker plugins CLASS' for a class's keys.\n")
}

func (a *app) printClass(registry *connect.Registry, name string) error {
	class, err := findClass(allClasses(registry), name)
	if err != nil {
		return fmt.Errorf("%w (a plugin's classes, such as iceberg, need its program beside this one or on plugin.path)", err)
	}
	a.printf("%s\n%s\n", class.Name, class.Help)
	var ignored []string
	for _, key := range class.Keys {
		if key.Effect == connect.Ignored {
			ignored = append(ignored, key.Name)
			continue
		}
		a.printf("\n%s (%s; %s)\n    %s\n", strings.Join(append([]string{key.Name}, key.Aliases...), ", "),
			typeOf(key), defaultOf(key, "default: %s"), helpOf(key))
	}
	if ignored != nil {
		a.printf("\nAccepted, with no effect: %s\n", strings.Join(ignored, ", "))
	}
	return nil
}

func typeOf(key connect.Key) string {
	text := strings.ToLower(string(cmp.Or(key.Type, connect.StringKey)))
	if len(key.Choices) > 0 {
		text += ": " + strings.Join(key.Choices, ", ")
	}
	return text
}

func defaultOf(key connect.Key, format string) string {
	switch {
	case key.Required:
		return "required"
	case key.Default == "":
		return "unset"
	default:
		return fmt.Sprintf(format, key.Default)
	}
}

func helpOf(key connect.Key) string {
	if key.Effect == connect.Refused {
		return strings.TrimSpace("Not supported. " + key.Help)
	}
	return key.Help
}
