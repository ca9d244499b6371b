package main

import (
	"bytes"
	"context"

	"example.com/outside/lines"
	"github.com/sinkworker/sinkworker/auth"
	"github.com/sinkworker/sinkworker/cmd/sinkworker/cli"
	"github.com/sinkworker/sinkworker/connect"
)

func main() {
	cli.Main(cli.WithClasses(register), cli.WithPrincipalBuilder("guest", guest{}))
}

func register(r *connect.Registry) {
	r.Sinks.Add(lines.Class())
	r.Converters.Add(connect.Class[connect.Converter]{
		Name: "Shout", New: func(*connect.Config) (connect.Converter, error) { return shout{}, nil },
	})
	r.Transforms.Add(connect.Class[connect.Transform]{
		Name: "Wrap", New: func(*connect.Config) (connect.Transform, error) { return wrap{}, nil },
	})
}

type shout struct{}

func (shout) Convert(_ context.Context, _ *connect.Arena, in *connect.Encoded) (connect.Data, error) {
	return connect.Data{Value: connect.StringValue(string(bytes.ToUpper(in.Bytes)))}, nil
}

type wrap struct{}

func (wrap) Apply(arena *connect.Arena, r *connect.Record) (bool, error) {
	pair := arena.Values(2)
	pair[0], pair[1] = connect.StringValue("said"), r.Value.Value
	r.Value = connect.Data{Value: connect.MapValue(pair)}
	return true, nil
}

type guest struct{}

func (guest) Build(auth.Context) (auth.Principal, error) { return auth.User("guest"), nil }
