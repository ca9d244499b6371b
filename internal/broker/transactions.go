package broker

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/internal/base/disk"
	"github.com/sinkworker/sinkworker/internal/broker/commitlog"
)

// transactions writes the markers of transactions. The engine is their
// coordinator: it has the IDs, epochs, timeouts and offsets, but hears of no partition.
type transactions struct {
	b    *Broker
	mu   sync.Mutex             // held from asking the engine to writing the log
	open map[int64]*transaction // by producer ID, those that have records or offsets
}

type transaction struct {
	id       string
	producer int64
	epoch    int16
	logs     map[*commitlog.Log]topicPartition
	offsets  map[groupPartition]groupOffset
	commits  bool
	stored   bool // the engine has the commit on disk, with the offsets
}

// recover finds the transactions that the logs leave open, and ends those that cannot go on.
func (ts *transactions) recover() error {
	var commits map[int64]commit
	if err := disk.ReadJSON(ts.b.dir.file(commitsFile), &commits); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listed, err := ts.b.engine.call(&kmsg.ListTransactionsRequest{})
	if err != nil {
		return err
	}
	ids := map[int64]string{}
	for _, state := range listed.(*kmsg.ListTransactionsResponse).TransactionStates {
		ids[state.ProducerID] = state.TransactionalID
	}
	for _, topic := range ts.b.catalog.Load().byName {
		for partition, log := range topic.partitions {
			for _, open := range log.OpenTransactions() {
				t := ts.track(ids[open.Producer], open.Producer, open.Epoch)
				t.logs[log] = topicPartition{topic.name, int32(partition)}
				if c := commits[open.Producer]; !t.commits && slices.Contains(c.Parts, part{topic.id, int32(partition), open.First}) {
					t.commits = true
					for _, o := range c.Offsets {
						t.offsets[o.groupPartition] = o
					}
				}
			}
		}
	}
	return ts.settleAll()
}

func (ts *transactions) track(id string, producer int64, epoch int16) *transaction {
	if ts.open[producer] == nil {
		ts.open[producer] = &transaction{
			id: id, producer: producer, epoch: epoch, logs: map[*commitlog.Log]topicPartition{}, offsets: map[groupPartition]groupOffset{},
		}
	}
	return ts.open[producer]
}

// settleAll ends the transactions that the engine has given up, as after their timeout.
func (ts *transactions) settleAll() (err error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for producer := range ts.open {
		err = errors.Join(err, ts.settle(producer))
	}
	return err
}

// settle ends a producer's transaction, unless it has none or may go on with it.
func (ts *transactions) settle(producer int64) error {
	t := ts.open[producer]
	if t == nil {
		return nil
	}
	ongoing, err := ts.b.engine.inTransaction(t.id, t.producer, t.epoch)
	_, fenced := errors.AsType[*kerr.Error](err)
	switch {
	case err != nil && !fenced:
		return err
	case t.commits:
		if err := ts.commitAgain(t); err != nil {
			return err
		}
	case ongoing:
		return nil
	case !fenced: // a crash made the engine forget it
		if err := errors.Join(ts.b.engine.fence(t), ts.b.dir.syncState()); err != nil {
			return err
		}
	}
	return ts.writeMarkers(t)
}

func (ts *transactions) writeMarkers(t *transaction) error {
	for log, tp := range t.logs {
		if err := errors.Join(log.EndTransaction(t.producer, t.commits), log.SyncAll()); err != nil {
			return fmt.Errorf("end a transaction in partition %d of %s: %w", tp.partition, tp.topic, err)
		}
	}
	delete(ts.open, t.producer)
	return nil
}

// enter checks that a producer is the transactional ID's current one, and is in a transaction or may begin one.
func (ts *transactions) enter(id string, producer int64, epoch int16, mayBegin bool) error {
	if err := ts.settle(producer); err != nil {
		return err
	}
	ongoing, err := ts.b.engine.inTransaction(id, producer, epoch)
	switch {
	case err != nil || ongoing:
		return err
	case !mayBegin:
		return kerr.InvalidTxnState
	}
	return ts.b.engine.begin(id, producer, epoch)
}

// write lets a transactional batch into its log.
func (ts *transactions) write(req *kmsg.ProduceRequest, batch commitlog.Batch, w writtenBatch, appendBatch func() error) error {
	const firstImplicitBegin = 12 // the version of Produce from which no AddPartitionsToTxn comes before it
	if req.TransactionID == nil {
		return kerr.InvalidTxnState
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	producer, epoch := batch.Producer()
	if err := ts.enter(*req.TransactionID, producer, epoch, req.Version >= firstImplicitBegin); errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch
	} else if err != nil {
		return err
	}
	ts.track(*req.TransactionID, producer, epoch).logs[w.log] = w.topicPartition
	return appendBatch()
}

// addPartitionsToTxn has the engine check the partitions, but not add them: it
// attempts nothing for a request that also names one that does not exist.
func (s *session) addPartitionsToTxn(req *kmsg.AddPartitionsToTxnRequest) (kmsg.Response, error) {
	req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic{Partitions: []int32{-1}})
	if len(req.Topics) > 1 {
		req.Topics[len(req.Topics)-1].Topic = req.Topics[0].Topic // which has the same ACLs
	}
	answer, err := s.call(req)
	if err != nil {
		return nil, err
	}
	response := answer.(*kmsg.AddPartitionsToTxnResponse)
	var codes []*int16
	for i := range response.Topics {
		t := &response.Topics[i]
		t.Partitions = slices.DeleteFunc(t.Partitions, func(p kmsg.AddPartitionsToTxnResponseTopicPartition) bool { return p.Partition == -1 })
		for j := range t.Partitions {
			codes = append(codes, &t.Partitions[j].ErrorCode)
		}
	}
	if len(codes) == 0 || slices.ContainsFunc(codes, func(code *int16) bool { return *code != kerr.OperationNotAttempted.Code }) {
		return response, nil
	}

	ts := s.b.transactions
	ts.mu.Lock()
	defer ts.mu.Unlock()
	outcome := s.b.codeOf(topicPartition{}, ts.enter(req.TransactionalID, req.ProducerID, req.ProducerEpoch, true))
	for _, code := range codes {
		*code = outcome
	}
	return response, nil
}

// initProducerID aborts what the transactional ID's last producer has left open.
func (s *session) initProducerID(req *kmsg.InitProducerIDRequest) (kmsg.Response, error) {
	if req.TransactionalID == nil {
		return s.call(req) // the logs learn of such a producer from its batches
	}
	response, err := s.store(req)
	if r, ok := response.(*kmsg.InitProducerIDResponse); ok && err == nil && r.ErrorCode == 0 && r.ProducerEpoch > 0 {
		// kfake takes a commit from the epoch before for a retry, and would tell the
		// fenced producer that it succeeded. So skip an epoch.
		response, err = s.store(req)
	}
	return response, cmp.Or(err, s.b.transactions.settleAll())
}

func (s *session) endTxn(req *kmsg.EndTxnRequest) (kmsg.Response, error) {
	ts := s.b.transactions
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if err := ts.settle(req.ProducerID); err != nil {
		return nil, err
	}
	t := ts.open[req.ProducerID]
	if t == nil {
		return s.store(req)
	}
	if t.id != req.TransactionalID || t.epoch != req.ProducerEpoch {
		return &kmsg.EndTxnResponse{Version: req.Version, ErrorCode: kerr.ProducerFenced.Code, ProducerID: -1, ProducerEpoch: -1}, nil
	}

	// The decision is durable before the engine commits the transaction's offsets,
	// and those before the first marker, so that no crash leaves one without the other.
	if req.Commit {
		if err := ts.decide(t); err != nil {
			return nil, err
		}
	}
	response, err := s.store(req)
	if r, ok := response.(*kmsg.EndTxnResponse); ok && r.ErrorCode != 0 {
		t.commits = false
		return response, errors.Join(err, ts.saveCommits())
	} else if err != nil {
		return nil, err // the engine may have ended it or not, and settle goes on from either
	}
	t.stored = true
	return response, ts.writeMarkers(t)
}

// inTransaction returns a [*kerr.Error] unless the producer is the transactional ID's current one.
func (e *engine) inTransaction(id string, producer int64, epoch int16) (bool, error) {
	response, err := e.call(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{id}})
	if err != nil {
		return false, err
	}
	switch state := response.(*kmsg.DescribeTransactionsResponse).TransactionStates[0]; {
	case state.ErrorCode != 0 || state.ProducerID != producer || id == "":
		return false, kerr.InvalidProducerIDMapping
	case state.ProducerEpoch != epoch:
		return false, kerr.ProducerFenced
	default:
		return state.State == "Ongoing", nil
	}
}

func (e *engine) begin(id string, producer int64, epoch int16) error {
	_, err := e.call(&kmsg.AddPartitionsToTxnRequest{TransactionalID: id, ProducerID: producer, ProducerEpoch: epoch})
	return err
}

// fence has the engine abort a transaction and raise the epoch, so that its producer cannot commit the rest.
func (e *engine) fence(t *transaction) error {
	if err := e.begin(t.id, t.producer, t.epoch); err != nil {
		return err
	}
	response, err := e.call(&kmsg.InitProducerIDRequest{
		Version: 3, TransactionalID: &t.id, TransactionTimeoutMillis: 1, ProducerID: t.producer, ProducerEpoch: t.epoch,
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.(*kmsg.InitProducerIDResponse).ErrorCode)
}
