package transforms

import (
	"errors"

	"github.com/sinkworker/sinkworker/connect"
)

func dropClass() dataClass {
	return dataClass{
		pkg: confluentPackage, name: "Drop",
		help: "Sets the %s to null.",
		keys: connect.Keys{{
			Name: "schema.behavior", Type: connect.StringKey, Default: "nullify", Choices: []string{"nullify", "retain", "validate", "force_optional"},
			Help: "Whether the schema is removed, kept, kept if it is optional, or made optional.",
		}},
		new: func(cfg *connect.Config) dataTransform { return drop(cfg.String("schema.behavior")) },
	}
}

type drop string

func (t drop) apply(_ *connect.Arena, _ *connect.Record, d *connect.Data) error {
	d.Value = connect.Value{}
	switch {
	case d.Schema == nil || t == "nullify":
		d.Schema = nil
	case t == "validate" && !d.Schema.Optional:
		return errors.New("its schema is not optional, and schema.behavior is validate")
	case t == "force_optional" && !d.Schema.Optional:
		d.Schema = withPresence(d.Schema, true, d.Schema.Default)
	}
	return nil
}

func tombstoneHandlerClass() connect.Class[connect.Transform] {
	return connect.Class[connect.Transform]{
		Name:    confluentPackage + "TombstoneHandler",
		Aliases: []string{aivenPackage + "TombstoneHandler"},
		Help:    "Drops or fails records whose value is null.",
		Keys: connect.Keys{{
			Name: "behavior", Type: connect.StringKey, Default: "warn", Choices: []string{"warn", "ignore", "fail", "drop_warn", "drop_silent"},
			Help: "Whether a tombstone is dropped with a warning, is dropped without one, or fails.",
		}},
		New: func(cfg *connect.Config) (connect.Transform, error) {
			return &tombstoneHandler{behavior: cfg.String("behavior")}, nil
		},
	}
}

type tombstoneHandler struct {
	warner
	behavior string
}

func (t *tombstoneHandler) Apply(_ *connect.Arena, r *connect.Record) (bool, error) {
	if !r.Value.Value.IsNull() {
		return true, nil
	}
	switch t.behavior {
	case "fail":
		return false, errors.New("it is a tombstone, and behavior is fail")
	case "warn", "drop_warn":
		t.warn(connect.Warning{Kind: "tombstone_dropped", Message: "TombstoneHandler dropped a tombstone", Count: 1})
	}
	return false, nil
}
