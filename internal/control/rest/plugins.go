package rest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/worker"
)

type plugin struct {
	Class   string `json:"class"`
	Type    string `json:"type"`
	Version string `json:"version"`
}

// pluginsOf lists each class under its name and under its Java names.
func pluginsOf[T any](classes connect.Classes[T], kind, version string) (plugins []plugin) {
	for _, class := range classes {
		for i, name := range append([]string{class.Name}, class.Aliases...) {
			if i == 0 || strings.Contains(name, ".") {
				plugins = append(plugins, plugin{name, kind, version})
			}
		}
	}
	return plugins
}

func (a *api) listPlugins(r *http.Request) (int, any, error) {
	plugins := pluginsOf(a.Registry.Sinks, sinkType, a.Version)
	if !flag(r, "connectorsOnly", true) {
		plugins = slices.Concat(plugins,
			pluginsOf(a.Registry.Transforms, "transformation", a.Version), pluginsOf(a.Registry.Predicates, "predicate", a.Version),
			pluginsOf(a.Registry.Converters, "converter", a.Version), pluginsOf(a.Registry.Converters, "header_converter", a.Version))
	}
	return http.StatusOK, plugins, nil
}

// keyDefinition is what clients build their forms from.
type keyDefinition struct {
	Name          string          `json:"name"`
	Type          connect.KeyType `json:"type"`
	Required      bool            `json:"required"`
	Default       *string         `json:"default_value"`
	Importance    string          `json:"importance"`
	Documentation string          `json:"documentation"`
	Group         *string         `json:"group"`
	Order         int             `json:"order_in_group"`
	Width         string          `json:"width"`
	DisplayName   string          `json:"display_name"`
	Dependents    []string        `json:"dependents"`
}

func definitionOf(key connect.Key) keyDefinition {
	d := keyDefinition{
		Name: key.Name, Type: cmp.Or(key.Type, connect.StringKey), Required: key.Required, Importance: "MEDIUM",
		Documentation: key.Help, Order: -1, Width: "NONE", DisplayName: key.Name, Dependents: []string{},
	}
	if key.Default != "" {
		d.Default = &key.Default
	}
	if key.Required {
		d.Importance = "HIGH"
	}
	return d
}

// isOffered reports whether a form should have a field for the key.
func isOffered(key connect.Key) bool {
	return key.Effect == connect.Honoured && !strings.HasSuffix(key.Name, "*")
}

func keysOf[T any](classes connect.Classes[T], name string) (connect.Keys, bool) {
	class, err := classes.Find(name)
	if err != nil {
		return nil, false
	}
	return class.Keys, true
}

func (a *api) pluginKeys(r *http.Request) (int, any, error) {
	name := r.PathValue("class")
	keys, found := keysOf(a.Registry.Sinks, name)
	if !found {
		keys, found = keysOf(a.Registry.Converters, name)
	}
	if !found {
		keys, found = keysOf(a.Registry.Transforms, name)
	}
	if !found {
		keys, found = keysOf(a.Registry.Predicates, name)
	}
	if !found {
		return 0, nil, errorf(http.StatusNotFound, "no plugin is named %.200q", name)
	}
	definitions := []keyDefinition{}
	for _, key := range keys {
		if isOffered(key) {
			definitions = append(definitions, definitionOf(key))
		}
	}
	return http.StatusOK, definitions, nil
}

// validation is Connect's answer, with the warnings added.
type validation struct {
	Name       string       `json:"name"`
	ErrorCount int          `json:"error_count"`
	Groups     []string     `json:"groups"`
	Configs    []checkedKey `json:"configs"`
	Warnings   []string     `json:"warnings"`
}

type checkedKey struct {
	Definition keyDefinition `json:"definition"`
	Value      keyValue      `json:"value"`
}

type keyValue struct {
	Name        string   `json:"name"`
	Value       *string  `json:"value"`
	Recommended []string `json:"recommended_values"`
	Errors      []string `json:"errors"`
	Visible     bool     `json:"visible"`
}

func (a *api) validate(r *http.Request) (int, any, error) {
	var sent properties
	if err := readJSON(r, &sent); err != nil {
		return 0, nil, err
	}
	config, err := sent.config()
	if err != nil {
		return 0, nil, err
	}
	name := r.PathValue("class")
	class, err := a.Registry.Sinks.Find(name)
	own, ownErr := a.Registry.Sinks.Find(cmp.Or(config["connector.class"], name))
	switch {
	case ownErr != nil:
		return 0, nil, errorf(http.StatusBadRequest, "%v", ownErr)
	case own != class && (err == nil || !strings.HasSuffix(config["connector.class"], "."+name)): // a short name may fit several vendors
		return 0, nil, errorf(http.StatusBadRequest, "connector.class is %.200q, but the path names %.200q", config["connector.class"], name)
	}
	config["connector.class"] = cmp.Or(config["connector.class"], name)
	stored, _ := a.Node.Connector(config["name"]) // it may be a new one
	restored, masks := a.masker.Restore(config, stored.Config)
	report := a.Node.Check(restored)
	report.Problems = append(connect.ProblemsOf(masks), report.Problems...)
	return http.StatusOK, validationOf(a.shown(config), own.Keys, report), nil
}

func validationOf(config map[string]string, sinkKeys connect.Keys, report worker.Report) validation {
	v := validation{Name: config["connector.class"], Warnings: []string{}}
	inGroup, positions := map[string]int{}, map[string]int{}
	add := func(key connect.Key) {
		checked, group := checkedKeyOf(key, config), groupOf(key.Name, sinkKeys)
		if inGroup[group]++; inGroup[group] == 1 {
			v.Groups = append(v.Groups, group)
		}
		checked.Definition.Group, checked.Definition.Order = &group, inGroup[group]
		positions[key.Name], v.Configs = len(v.Configs), append(v.Configs, checked)
	}
	for _, key := range report.Keys {
		if isOffered(key) {
			add(key)
		}
		for _, alias := range key.Aliases {
			if _, written := config[alias]; written || alias == "topics.regex" { // clients know only Kafka's name
				key.Name, key.Required = alias, false
				add(key)
			}
		}
	}
	for _, problem := range report.Problems {
		if problem.Warning {
			v.Warnings = append(v.Warnings, problem.Error())
			continue
		}
		name := cmp.Or(problem.Key, "connector.class")
		if _, listed := positions[name]; !listed {
			key, _ := report.Keys.Find(name)
			key.Name = name
			add(key)
		}
		value := &v.Configs[positions[name]].Value
		value.Errors, v.ErrorCount = append(value.Errors, problem.Message), v.ErrorCount+1
	}
	return v
}

// checkedKeyOf shows a value as it was written, so no provider's secret comes back.
func checkedKeyOf(key connect.Key, config map[string]string) checkedKey {
	checked := checkedKey{Definition: definitionOf(key)}
	checked.Value = keyValue{
		Name: key.Name, Value: checked.Definition.Default, Recommended: append([]string{}, key.Choices...), Errors: []string{}, Visible: true,
	}
	text, written := config[key.Name]
	_, notNumber := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	switch {
	case !written:
	case key.Type == connect.PasswordKey:
		checked.Value.Value = new("[hidden]")
	case notNumber != nil && (key.Type == connect.IntKey || key.Type == connect.LongKey):
		checked.Value.Value = nil
	default:
		checked.Value.Value = &text
	}
	return checked
}

func groupOf(name string, sinkKeys connect.Keys) string {
	_, isSinks := sinkKeys.Find(name)
	switch section, _, _ := strings.Cut(name, "."); {
	case section == "transforms":
		return "Transforms"
	case section == "predicates":
		return "Predicates"
	case section == "errors":
		return "Error Handling"
	case isSinks:
		return "Connector"
	default:
		return "Common"
	}
}
