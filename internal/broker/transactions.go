package broker

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// dropUnstableSnapshot removes a partition's snapshot if it was taken during a
// transaction that kfake no longer knows. Loaded from it, the partition would
// hide its last records from read_committed consumers for good.
func dropUnstableSnapshot(dir string) error {
	var snapshot struct {
		End    int64 `json:"high_watermark"`
		Stable int64 `json:"last_stable_offset"`
	}
	path := filepath.Join(dir, "snapshot.json")
	if readJSON(path, &snapshot) == nil && snapshot.Stable != snapshot.End { // kfake does without an unreadable one
		return os.Remove(path)
	}
	return nil
}

// abortAbandonedTransactions writes an abort marker for each transaction that a
// crash left open. kfake aborts them in memory only, so consumers would take the
// producer's next transaction as aborted too, and after another crash both as committed.
func (b *Broker) abortAbandonedTransactions() error {
	listed, err := b.engine.call(&kmsg.ListTransactionsRequest{})
	if err != nil || len(listed.(*kmsg.ListTransactionsResponse).TransactionStates) == 0 {
		return err
	}
	topics, err := b.engine.listTopics()
	if err != nil {
		return err
	}
	for _, t := range topics {
		for _, info := range b.engine.PartitionInfos(*t.Topic) {
			tp := topicPartition{*t.Topic, info.Partition}
			open, err := openTransactions(b.dir.partitionDir(tp))
			for producer, txn := range open {
				if err == nil && txn.first < info.LastStableOffset { // else it goes on after a clean stop
					err = b.engine.abort(tp, producer, txn.epoch)
				}
			}
			if err != nil {
				return fmt.Errorf("abort the open transactions of partition %d of %s: %w", tp.partition, tp.topic, err)
			}
		}
	}
	return nil
}

type transaction struct {
	first int64 // offset
	epoch int16
}

// openTransactions finds, by producer ID, the transactions in a partition that no marker ends.
func openTransactions(dir string) (map[int64]transaction, error) {
	held, err := segments(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	open := map[int64]transaction{}
	for _, s := range held {
		err = errors.Join(err, eachBatchHeader(filepath.Join(dir, s.file()), func(batch *kmsg.RecordBatch) {
			if _, begun := open[batch.ProducerID]; batch.Attributes&controlFlag != 0 {
				delete(open, batch.ProducerID)
			} else if batch.Attributes&transactionalFlag != 0 && !begun {
				open[batch.ProducerID] = transaction{batch.FirstOffset, batch.ProducerEpoch}
			}
		}))
	}
	return open, err
}

// eachBatchHeader reads a segment that kfake has loaded, and so has cut to whole batches.
func eachBatchHeader(path string, visit func(*kmsg.RecordBatch)) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	var header [batchHeaderBytes]byte
	for r := bufio.NewReaderSize(f, 64<<10); ; {
		if _, err := io.ReadFull(r, header[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		const bare = batchHeaderBytes - lengthOffset - 4 // the length of a batch without records
		records := int(binary.BigEndian.Uint32(header[lengthOffset:])) - bare
		binary.BigEndian.PutUint32(header[lengthOffset:], bare)
		var batch kmsg.RecordBatch
		if err := batch.ReadFrom(header[:]); err != nil {
			return err
		}
		visit(&batch)
		if _, err := r.Discard(records); err != nil {
			return err
		}
	}
}

func (e *engine) abort(tp topicPartition, producer int64, epoch int16) error {
	response, err := e.call(&kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: producer, ProducerEpoch: epoch,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: tp.topic, Partitions: []int32{tp.partition}}},
	}}})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.(*kmsg.WriteTxnMarkersResponse).Markers[0].Topics[0].Partitions[0].ErrorCode)
}
