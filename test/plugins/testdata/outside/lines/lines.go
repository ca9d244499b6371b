// Package lines is a sink that holds its lines in memory until a flush, so a
// crash loses them unless the worker reads them again.
package lines

import (
	"context"
	"errors"
	"os"

	"github.com/sinkworker/sinkworker/connect"
)

func Class() connect.Class[connect.Sink] {
	return connect.Class[connect.Sink]{
		Name: "lines",
		Help: "A sink from another module.",
		Keys: connect.Keys{
			{Name: "lines.path", Type: connect.StringKey, Required: true, Help: "Where the lines go."},
			{Name: "lines.token", Type: connect.PasswordKey, Help: "A secret that the sink is careless with."},
			{Name: "lines.boast", Type: connect.BoolKey, Default: "false", Help: "Report more as durable than was written."},
		},
		New: func(cfg *connect.Config) (connect.Sink, error) {
			if cfg.String("lines.path") == "/" {
				cfg.Errorf("lines.path", "the root is no place for lines")
			}
			return sink{cfg.String("lines.path"), cfg.String("lines.token"), cfg.Bool("lines.boast")}, nil
		},
	}
}

type sink struct {
	path, token string
	boast       bool
}

func (s sink) Open(_ context.Context, task connect.Task) (connect.Writer, error) {
	task.Log.Info("lines opened", "token", s.token, "pid", os.Getpid())
	return &writer{sink: s, task: task}, nil
}

func (sink) Tuning() connect.Tuning { return connect.Tuning{RollsBack: true} }

type writer struct {
	sink
	task    connect.Task
	pending []byte
}

func (w *writer) Assign(context.Context, []connect.Partition) (connect.Offsets, error) {
	return nil, nil
}

// Write holds a topic while a file named for it lies beside the lines. It drops
// the value "drop", and panics at "panic".
func (w *writer) Write(ctx context.Context, batch *connect.Batch) error {
	before := len(w.pending)
	for i, r := range batch.Records {
		_, unlocked := os.Stat(w.path + "." + r.Topic)
		line, err := r.Value.AppendJSON(w.pending, connect.JSONOptions{})
		switch value := r.Value.Value; {
		case batch.IsCut(&r):
		case unlocked == nil:
			w.task.Hold(r.Origin, r.Offset, errors.New("the topic is locked"))
		case err == nil && value.Type() == connect.Map:
			w.pending = append(line, '\n')
		case value.Text() == "drop":
			w.task.Warn(connect.Warning{Kind: "unwanted", Message: "dropped as told", Count: 1, Dropped: true})
		case value.Text() == "panic":
			panic("as told, with " + w.token)
		default:
			if err := batch.Reject(ctx, connect.Rejection{Index: i, Err: errors.New("not an object")}); err != nil {
				w.pending = w.pending[:before]
				return err
			}
		}
	}
	return nil
}

// Flush replaces the file as a whole, so that a kill tears no line.
func (w *writer) Flush(_ context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	if w.boast {
		for p := range c.Written {
			c.Written[p] += 1000
		}
	}
	old, err := os.ReadFile(w.path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	if err := os.WriteFile(w.path+".new", append(old, w.pending...), 0o600); err != nil {
		return nil, err
	}
	w.pending = nil
	return c.Written, os.Rename(w.path+".new", w.path)
}

func (w *writer) Close() error { return nil }
