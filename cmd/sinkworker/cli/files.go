package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/internal/base/backoff"
	"github.com/sinkworker/sinkworker/internal/control/cluster"
	"github.com/sinkworker/sinkworker/internal/control/config"
	"github.com/sinkworker/sinkworker/worker"
)

const watchInterval = 500 * time.Millisecond

var reloadRetries = backoff.Policy{First: time.Second, Longest: 5 * time.Minute}

// watchFiles asks for a reload when the files have changed from version, and
// then stood still for a moment. It polls, since Kubernetes changes a mounted
// ConfigMap by swapping a link above the files, which sends them no event.
func watchFiles(ctx context.Context, paths []string, version string, reloads chan<- os.Signal) {
	for last := version; backoff.Sleep(ctx, watchInterval) == nil; {
		now := config.Version(paths...)
		if now != version && now == last {
			select {
			case reloads <- nil:
				version = now
			default:
			}
		}
		last = now
	}
}

// followReloads returns when the context ends. It tries a failed reload again. So it does
// an invalid file that it watches, since that may only lack a secret which has yet to be mounted.
func (s *setup) followReloads(ctx context.Context, node *cluster.Node, paths []string, files []cluster.File, reloads <-chan os.Signal) {
	var err error
	for failures := 1; ; failures++ {
		var retry <-chan time.Time
		if err != nil || s.watches && countValid(files) < len(files) {
			retry = time.After(reloadRetries.After(failures))
		}
		select {
		case <-retry:
		case <-reloads:
			failures = 0
		case <-ctx.Done():
			return
		}
		files = s.loadConnectors(paths)
		err = s.reload(ctx, node, files)
	}
}

func (s *setup) reload(ctx context.Context, node *cluster.Node, files []cluster.File) error {
	err := node.LoadFiles(ctx, files)
	switch {
	case err != nil:
		s.log.Error("cannot reload the connectors' files, and will try again", "error", err)
	case countValid(files) < len(files):
		s.log.Warn("reloaded the connectors' files; where one is invalid, its connector runs on as it was")
	default:
		s.log.Info("reloaded the connectors' files", "connectors", len(files))
	}
	node.ReadSecretsAgain()
	return err
}

// loadConnectors logs what is wrong with the files.
func (s *setup) loadConnectors(paths []string) (files []cluster.File) {
	fleet := config.LoadFleet(paths...)
	for _, path := range slices.Sorted(maps.Keys(fleet.Unread)) {
		if err := fleet.Unread[path]; s.watches && fleet.Removed(path) {
			s.log.Warn(err.Error())
		} else {
			s.log.Error(err.Error())
			files = append(files, cluster.File{Path: path, Problem: err.Error()})
		}
	}
	for _, source := range fleet.Sources {
		s.log.Info(describeSource(source))
	}
	checker, _ := worker.New(s.workerOptions(nil))
	for i, problems := range s.checkConnectors(checker, fleet.Sinks) {
		read := fleet.Sinks[i]
		logProblems(s.log, read, problems)
		file := cluster.File{Path: read.Path, Name: strings.TrimSpace(read.Props["name"]), Initial: cluster.Target(read.InitialState)}
		if read.Problems.Err() == nil { // else the worker would see nothing wrong with it, and run it
			file.Config = read.Props
		}
		for _, p := range inFileOrder(read, problems) {
			if !p.Warning && file.Problem == "" {
				file.Problem = describe(read, p)
			}
		}
		files = append(files, file)
	}
	return files
}

// loadConnector reads the file of a command that takes one connector.
func loadConnector(path string) (*config.File, error) {
	files, err := config.LoadConnectors(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && filepath.Ext(path) == "": // other commands take a name
		return nil, fmt.Errorf("%w; give the connector's file, which 'sinkworker import' can copy from a running worker", err)
	case err != nil:
		return nil, err
	case len(files) != 1:
		return nil, fmt.Errorf("%s holds %d connectors, and this command takes one", path, len(files))
	}
	return files[0], nil
}

func describeSource(source *config.File) string {
	return source.Locate("name") + ": " + source.Props["name"] + " is skipped: it is a source connector, to keep in Kafka Connect"
}

func countValid(files []cluster.File) (valid int) {
	for _, file := range files {
		if file.Problem == "" {
			valid++
		}
	}
	return valid
}
