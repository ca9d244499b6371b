package objects

import (
	"context"
	"net/url"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// discreet is a Store whose names hold records' values, in folders such as
// city=Oslo. It marks those folders in its errors with [connect.Quote].
type discreet struct{ Store }

func (d discreet) Try(ctx context.Context, f *File) error {
	return quoteFolders(f.Name, d.Store.Try(ctx, f))
}

func (d discreet) Look(ctx context.Context, f *File) (Occupant, error) {
	occupant, err := d.Store.Look(ctx, f)
	return occupant, quoteFolders(f.Name, err)
}

func (d discreet) Create(ctx context.Context, f *File) error {
	return quoteFolders(f.Name, d.Store.Create(ctx, f))
}

func (d discreet) Stage(ctx context.Context, f *File) (Upload, []Upload, error) {
	u, strays, err := d.Store.Stage(ctx, f)
	return u, strays, quoteFolders(f.Name, err)
}

func (d discreet) Publish(ctx context.Context, u Upload) error {
	return quoteFolders(u.Name, d.Store.Publish(ctx, u))
}

func (d discreet) Discard(ctx context.Context, u Upload) error {
	return quoteFolders(u.Name, d.Store.Discard(ctx, u))
}

func (d discreet) Staged(ctx context.Context, name string) ([]Upload, error) {
	uploads, err := d.Store.Staged(ctx, name)
	return uploads, quoteFolders(name, err)
}

func quoteFolders(name string, err error) error {
	if err == nil {
		return nil
	}
	var pairs []string
	for folder := range strings.SplitSeq(name, "/") {
		if strings.Contains(folder, "=") {
			inQuery := url.QueryEscape(folder)
			for _, spelling := range []string{folder, inQuery, strings.ReplaceAll(inQuery, "+", "%20")} {
				pairs = append(pairs, spelling, connect.Quote("%s", spelling))
			}
		}
	}
	return rewordedError{err, strings.NewReplacer(pairs...).Replace(err.Error())}
}

type rewordedError struct {
	cause   error
	message string
}

func (e rewordedError) Error() string { return e.message }
func (e rewordedError) Unwrap() error { return e.cause }
