package cli

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"github.com/sinkworker/sinkworker/internal/broker"
	"github.com/sinkworker/sinkworker/internal/control/cluster"
	"github.com/sinkworker/sinkworker/worker"
)

// runUntil delivers a window of the files' connectors. It serves no API and joins
// no cluster, so that it can run beside a worker with the same config.
func (s *setup) runUntil(ctx context.Context, connectorPaths []string, window worker.Window, bar *progress) (err error) {
	logProblems(s.log, s.file, s.problems)
	if s.problems.Err() != nil {
		return errReported
	}
	files := s.loadConnectors(connectorPaths)
	if countValid(files) == 0 {
		return errors.New("none of the connectors can run")
	}
	var embedded func() (net.Conn, error)
	if s.broker != nil {
		var b *broker.Broker
		if b, err = broker.Start(ctx, s.broker); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, b.Close()) }()
		embedded = b.Dial
	}
	options := s.workerOptions(embedded)
	options.MemoryLimit = limitMemory(s.log)
	w, _ := worker.New(options) // checked with the setup
	defer w.Close()
	for _, file := range files {
		w.Declare(file.Name, file.Config)
	}

	var running sync.WaitGroup
	var failed atomic.Bool
	var allDone, allTotal atomic.Int64
	for _, file := range files {
		if file.Problem != "" {
			failed.Store(true)
			continue
		}
		if file.Initial == cluster.Stop || file.Initial == cluster.Pause {
			s.log.Warn("the connector is left out, since its initial_state is "+string(file.Initial), "connector", file.Name)
			continue
		}
		var done, total int64
		own := window
		own.Progress = func(left, of int64) {
			bar.update(allDone.Add(of-left-done), allTotal.Add(of-total))
			done, total = of-left, of
		}
		running.Go(func() {
			if err := w.Start(file.Config).RunUntil(ctx, own); err != nil {
				s.log.Error("the connector did not reach the end; the next run goes on from its commits", "connector", file.Name, "error", err)
				failed.Store(true)
			} else {
				s.log.Info("the connector has reached the end, and committed", "connector", file.Name)
			}
		})
	}
	running.Wait()
	bar.end()
	if failed.Load() {
		return errReported
	}
	return nil
}
