package broker

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/sinkworker/sinkworker/internal/base/disk"
	"github.com/sinkworker/sinkworker/internal/broker/commitlog"
)

// diskParallelism is how many partitions one request, or the start, works on at a time.
const diskParallelism = 8

type topicPartition struct {
	topic     string
	partition int32
}

// A topic holds the logs of a topic that the engine knows. It never changes.
type topic struct {
	name       string
	id         [16]byte
	partitions []*commitlog.Log
}

// log returns nil for a partition that does not exist, also of a nil topic.
func (t *topic) log(partition int32) *commitlog.Log {
	if t == nil || partition < 0 || int(partition) >= len(t.partitions) {
		return nil
	}
	return t.partitions[partition]
}

// A catalog is all topics at one time. It never changes.
type catalog struct {
	byName     map[string]*topic
	byID       map[[16]byte]*topic
	partitions int
}

// settledCatalog waits for a change of topics that is under way, since a client
// may learn of a topic before the catalog does.
func (b *Broker) settledCatalog() *catalog {
	b.changingTopics.Lock()
	defer b.changingTopics.Unlock()
	return b.catalog.Load()
}

// logOf returns nil for a partition that does not exist.
func (b *Broker) logOf(tp topicPartition) *commitlog.Log {
	if log := b.catalog.Load().byName[tp.topic].log(tp.partition); log != nil {
		return log
	}
	return b.settledCatalog().byName[tp.topic].log(tp.partition)
}

// updateCatalog follows the engine's topics, and deletes the logs of those that
// are gone. It prepares the folder of each new partition, and needs changingTopics.
func (b *Broker) updateCatalog(prepare func(dir string) error) error {
	listed, err := b.engine.listTopics()
	if err != nil {
		return err
	}
	before := b.catalog.Load()
	now := &catalog{byName: map[string]*topic{}, byID: map[[16]byte]*topic{}}
	for _, found := range listed {
		t := &topic{name: *found.Topic, id: found.TopicID}
		if known := before.byID[t.id]; known != nil {
			t.partitions = slices.Clip(known.partitions)
		}
		for p := len(t.partitions); p < len(found.Partitions); p++ {
			dir := b.dir.partitionDir(topicPartition{t.name, int32(p)})
			if err := prepare(dir); err != nil {
				return err
			}
			t.partitions = append(t.partitions, commitlog.New(dir))
		}
		now.byName[t.name], now.byID[t.id] = t, t
		now.partitions += len(t.partitions)
	}
	b.catalog.Store(now)

	for id, t := range before.byID {
		if now.byID[id] == nil {
			for _, log := range t.partitions {
				err = errors.Join(err, log.Delete())
			}
			err = errors.Join(err, disk.SyncFolder(b.dir.file(logsFolder)))
		}
	}
	return err
}

// changeTopics is store for a request that creates, grows or deletes topics. It needs changingTopics.
func (s *session) changeTopics(req kmsg.Request) (kmsg.Response, error) {
	response, err := s.store(req)
	if create, ok := req.(*kmsg.CreateTopicsRequest); ok && err != nil && !create.ValidateOnly {
		s.b.forget(response)
	}
	return response, errors.Join(err, s.b.updateCatalog(removeLeftover))
}

// removeLeftover keeps a new topic from the records of an old one whose deletion was cut short.
func removeLeftover(dir string) error {
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(os.RemoveAll(dir), disk.SyncFolder(filepath.Dir(dir)))
}

func (b *Broker) loadLogs() error {
	b.catalog.Store(&catalog{})
	inUse := map[string]bool{}
	err := b.updateCatalog(func(dir string) error {
		inUse[filepath.Base(dir)] = true
		return nil
	})
	if err != nil {
		return err
	}
	folders, err := os.ReadDir(b.dir.file(logsFolder))
	if err != nil {
		return err
	}
	for _, folder := range folders {
		if !inUse[folder.Name()] {
			b.complaints.warn("embedded broker has no topic for a directory, which can be deleted", "folder", filepath.Join(b.dir.file(logsFolder), folder.Name()))
		}
	}

	var loading errgroup.Group
	loading.SetLimit(diskParallelism)
	for _, t := range b.catalog.Load().byName {
		for _, log := range t.partitions {
			loading.Go(func() error { return log.Load(b.cfg.log) })
		}
	}
	return loading.Wait()
}

// deniedTopics returns those of the topics on which the client may not do an operation.
func (s *session) deniedTopics(names []string, operation kmsg.ACLOperation) (map[string]bool, error) {
	if !s.restricted || len(names) == 0 {
		return nil, nil
	}
	req := &kmsg.MetadataRequest{Version: 9, IncludeTopicAuthorizedOperations: true}
	denied := map[string]bool{}
	for _, name := range names {
		if !denied[name] {
			req.Topics, denied[name] = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name}), true
		}
	}
	response, err := s.engine.call(req)
	if err != nil {
		return nil, err
	}
	for _, t := range response.(*kmsg.MetadataResponse).Topics {
		if t.Topic != nil && t.ErrorCode != kerr.TopicAuthorizationFailed.Code {
			denied[*t.Topic] = t.AuthorizedOperations&(1<<operation) == 0
		}
	}
	return denied, nil
}

// codeOf returns the error code for what a partition's log returned, and reports a failure of the disk.
func (b *Broker) codeOf(tp topicPartition, err error) int16 {
	if err == nil {
		return 0
	}
	if known, ok := errors.AsType[*kerr.Error](err); ok {
		return known.Code
	}
	b.complaints.error("embedded broker cannot use its data directory", "topic", tp.topic, "partition", tp.partition, "error", err)
	return kerr.KafkaStorageError.Code
}
