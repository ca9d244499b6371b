// Package iceberg is the sink for Apache Iceberg tables. It runs under its own
// name and under those of Apache's and Tabular's connectors, with their keys.
//
// A writer keeps each table's rows until the commit interval is over, and then
// commits the files together with its cursors. See cursors.go for how that makes
// delivery exact with no coordinator.
package iceberg

import (
	"context"
	"crypto/rand"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/iceberg/internal/lake"
	"github.com/sinkworker/sinkworker/connectors/internal/spool"
)

// Classes returns the sink's classes.
func Classes() []connect.Class[connect.Sink] {
	return []connect.Class[connect.Sink]{
		{Name: "iceberg", Help: "Appends or upserts rows in Apache Iceberg tables, through a REST catalog.", Keys: keys("60000"), New: newSink},
		{
			Name: "org.apache.iceberg.connect.IcebergSinkConnector", Aliases: []string{"io.tabular.iceberg.connect.IcebergSinkConnector"},
			Help: "The iceberg sink, with the commit interval of Apache's and Tabular's connectors.", Keys: keys("300000"), New: newSink,
		},
	}
}

// Rows wait in this much memory, and beyond it on disk.
const (
	spoolMemory = 32 << 20
	spoolDisk   = 8 << 30
)

type sink struct {
	*settings
	catalog  *lake.Catalog
	pool     *spool.Pool
	encoders chan struct{} // bounds the Parquet writers, which take memory
}

func newSink(cfg *connect.Config) (connect.Sink, error) {
	return &sink{
		settings: readSettings(cfg), catalog: lake.NewCatalog(readCatalog(cfg)),
		pool: spool.NewPool(spoolMemory, spoolDisk, ""), encoders: make(chan struct{}, min(runtime.GOMAXPROCS(0), 4)),
	}, nil
}

func (s *sink) Tuning() connect.Tuning {
	return connect.Tuning{FlushInterval: max(s.interval, connect.EveryWrite), Cuts: true, Idempotent: s.upserts}
}

func (s *sink) Open(_ context.Context, task connect.Task) (connect.Writer, error) {
	return s.newWriter(task), nil
}

func (s *sink) newWriter(task connect.Task) *writer {
	return &writer{
		sink: s, task: task, owner: rand.Text(),
		partitions: make(map[connect.Partition]*progress), targets: make(map[string]*target), routes: make(map[string][]string),
	}
}

func (s *sink) Close() error { return s.catalog.Close() }

// atOnce calls work for each item, a few at a time, and returns each one's error.
func atOnce[T any](items []T, work func(T) error) []error {
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(8)
	for i, item := range items {
		group.Go(func() error {
			errs[i] = connect.Safely(func() error { return work(item) })
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs
	return errs
}
