package broker

import (
	"io"
	"math/rand/v2"
	"net"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/internal/broker/commitlog"
)

// FuzzFront sends arbitrary bytes to a listener with a login and to one without.
func FuzzFront(f *testing.F) {
	b := start(f, logins("SASL_PLAINTEXT", "alice"), props{keyListeners: "PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0"})
	b.produce("t0", "a")
	g := newGenerator(1, b.apis)
	login := append(encode(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}),
		encode(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00alice\x00alice-secret")})...)
	for _, key := range served {
		f.Add(encode(g.request(key)))
	}
	f.Add(append(login, encode(g.request(kmsg.Metadata))...))

	f.Fuzz(func(t *testing.T, data []byte) {
		for _, l := range b.Endpoints() {
			client, server := net.Pipe()
			b.admit(l, server)
			_ = client.SetDeadline(time.Now().Add(20 * time.Millisecond)) // a request may wait for long, and rightly
			var wg sync.WaitGroup
			wg.Go(func() { _, _ = io.Copy(io.Discard, client) })
			_, _ = client.Write(data)
			_ = client.Close()
			wg.Wait()
		}
		wantHealthy(t, b)
	})
}

// FuzzRequests runs well-formed requests that share a few names, and so reach
// deep into groups, transactions and the log. A panic in kfake ends the test binary.
func FuzzRequests(f *testing.F) {
	b := start(f, props{keyMinSession: "1", keyPartitions: "2"})
	f.Add(uint64(0))
	f.Fuzz(func(t *testing.T, seed uint64) {
		newGenerator(seed, b.apis).run(t, b, 20)
		wantHealthy(t, b)
	})
}

func TestRandomRequestsLeaveAFolderThatLoadsWhole(t *testing.T) {
	t.Parallel()
	for seed := range uint64(len(themes)) {
		b := start(t, props{keyMinSession: "1", keyPartitions: "2"})
		g := newGenerator(seed, b.apis)
		for _, again := range []func() *fixture{func() *fixture { return b.restart() }, func() *fixture { return b.crash() }} {
			g.run(t, b, 600)
			wantHealthy(t, b)
			before := endOffsets(b)
			b = again()
			for tp, end := range endOffsets(b) {
				if end < before[tp] {
					t.Errorf("seed %d: %v ended at %d and now at %d", seed, tp, before[tp], end)
				}
			}
		}
	}
}

func wantHealthy(t *testing.T, b *fixture) {
	t.Helper()
	if _, err := b.engine.listTopics(); err != nil || strings.Contains(b.logText(), "panic") {
		t.Fatalf("the broker is unwell: %v\n%s", err, b.logText())
	}
}

func endOffsets(b *fixture) map[topicPartition]int64 {
	ends := map[topicPartition]int64{}
	for name, topic := range b.catalog.Load().byName {
		for p, log := range topic.partitions {
			ends[topicPartition{name, int32(p)}] = log.Bounds().End
		}
	}
	return ends
}

var topicNames = []string{"t0", "t0", "t0", "t1", "t2"}

// themes are sets of APIs that act on the same state; a run mostly keeps to one.
var themes = [][]kmsg.Key{
	{kmsg.JoinGroup, kmsg.JoinGroup, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.OffsetCommit},
	{kmsg.ConsumerGroupHeartbeat, kmsg.ConsumerGroupHeartbeat, kmsg.ConsumerGroupHeartbeat, kmsg.JoinGroup, kmsg.LeaveGroup, kmsg.OffsetCommit, kmsg.Metadata},
	{kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.Produce, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn, kmsg.Fetch},
	{kmsg.Produce, kmsg.Produce, kmsg.Fetch, kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch, kmsg.ListOffsets, kmsg.DeleteRecords, kmsg.Metadata},
}

// generator fills requests by the names of their fields, with small values and
// with the IDs and epochs that recent responses gave out.
type generator struct {
	*rand.Rand
	apis    *apiTable
	theme   []kmsg.Key
	topicID [16]byte // of the first topic

	mu      sync.Mutex
	learned []map[string]reflect.Value // the fields of one request and its response
	echo    map[string]reflect.Value   // the one that the current request follows
}

var echoed = []string{
	"Group", "MemberID", "InstanceID", "Generation", "MemberEpoch", "TransactionalID", "ProducerID", "ProducerEpoch", "SessionID",
}

func newGenerator(seed uint64, apis *apiTable) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(seed, 0)), apis: apis, theme: themes[seed%uint64(len(themes))]}
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) run(t *testing.T, b *fixture, requests int) {
	var wg sync.WaitGroup
	defer wg.Wait()
	creator, err := b.Dial()
	check(t, err)
	defer creator.Close()
	described, err := (&pipe{creator}).call(&kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: &topicNames[0]}}})
	check(t, err)
	g.topicID = described.(*kmsg.MetadataResponse).Topics[0].TopicID
	for range requests {
		req := g.request(pick(g, pick(g, served, g.theme, g.theme, g.theme)...))
		conn, err := b.Dial()
		check(t, err)
		defer conn.Close()
		answered := make(chan struct{})
		wg.Go(func() {
			defer close(answered)
			defer conn.Close()
			if response, err := (&pipe{conn}).call(req); err == nil {
				g.learn(req, response)
			}
		})
		wait := patience
		if slices.Contains([]kmsg.Key{kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Fetch}, kmsg.Key(req.Key())) {
			wait = time.Millisecond // these may need a later request to be answered
		}
		select {
		case <-answered:
		case <-time.After(wait):
			if wait == patience {
				t.Errorf("no answer to %T %+v", req, req)
				return
			}
		}
	}
}

func (g *generator) learn(req kmsg.Request, response kmsg.Response) {
	answer := reflect.ValueOf(response).Elem()
	if code := answer.FieldByName("ErrorCode"); code.IsValid() && code.Int() != 0 && code.Int() != int64(kerr.MemberIDRequired.Code) {
		return
	}
	fields := map[string]reflect.Value{}
	take := func(v reflect.Value) {
		for _, name := range echoed {
			if field := v.FieldByName(name); field.IsValid() && !fields[name].IsValid() {
				fields[name] = field
			}
		}
	}
	take(answer)
	if len(fields) == 0 {
		return
	}
	take(reflect.ValueOf(req).Elem())
	g.mu.Lock()
	defer g.mu.Unlock()
	g.learned = append(g.learned[max(0, len(g.learned)-3):], fields)
}

func (g *generator) request(key kmsg.Key) kmsg.Request {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.echo = nil; len(g.learned) > 0 && g.IntN(5) > 0 {
		g.echo = pick(g, g.learned...)
	}
	req := key.Request()
	g.fill(reflect.ValueOf(req).Elem(), "")
	for req.SetVersion(req.MaxVersion() - int16(g.IntN(2))*int16(g.IntN(int(req.MaxVersion())+1))); !g.apis.allows(key, req.GetVersion()); {
		req.SetVersion(int16(g.IntN(int(req.MaxVersion()) + 1)))
	}
	return req
}

func (g *generator) fill(v reflect.Value, name string) {
	if name == "TopicID" {
		v.Set(reflect.ValueOf(pick(g, g.topicID, g.topicID, [16]byte{}, [16]byte{byte(g.IntN(3))})))
		return
	}
	if known := reflect.Indirect(g.echo[name]); known.IsValid() && known.Type() == v.Type() && g.IntN(20) > 0 && (name != "MemberID" || g.IntN(4) > 0) {
		v.Set(known)
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() {
				g.fill(v.Field(i), field.Name)
			}
		}
	case reflect.Pointer:
		if reflect.Indirect(g.echo[name]).IsValid() || g.IntN(2) == 0 {
			v.Set(reflect.New(v.Type().Elem()))
			g.fill(v.Elem(), name)
		}
	case reflect.Slice:
		if name == "Records" {
			v.SetBytes(g.batch())
		} else if n := pick(g, -1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3); n >= 0 {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
			for i := range n {
				g.fill(v.Index(i), name)
			}
		}
	case reflect.String:
		v.SetString(g.text(name))
	case reflect.Bool:
		v.SetBool(g.IntN(2) == 0)
	case reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		v.SetInt(g.number(name))
	}
}

func (g *generator) text(name string) string {
	switch {
	case g.IntN(40) == 0:
		return pick(g, "", "\xff(", strings.Repeat("x", 300))
	case strings.Contains(name, "Topic") || name == "ResourceName":
		return pick(g, topicNames...)
	case strings.HasPrefix(name, "Group"):
		return pick(g, "g0", "g0", "g1")
	case name == "ProtocolType":
		return "consumer"
	case name == "InstanceID" || name == "TransactionalID":
		return pick(g, "a", "b")
	case name == "Name" && g.IntN(4) == 0:
		return "retention.ms"
	case name == "Value":
		return "1"
	case name == "MemberID":
		return pick(g, "", "", "m0", "m1")
	default:
		return pick(g, "range", "range", "uniform", "x")
	}
}

func (g *generator) number(name string) int64 {
	switch {
	case name == "Acks":
		return -1
	case name == "ResourceType":
		return pick[int64](g, 2, 2, 2, 4, 8, 16, 32)
	case strings.HasSuffix(name, "LeaderEpoch"), name == "ProducerID", name == "ProducerEpoch", name == "ReplicationFactor":
		return pick[int64](g, -1, -1, -1, -1, 0, 1)
	case strings.HasPrefix(name, "Partition") && !strings.HasSuffix(name, "Bytes"):
		return pick[int64](g, 0, 0, 0, 0, 0, 1, 1, 2, -1)
	case name == "Timestamp":
		return g.Int64N(11) - 7
	case strings.HasSuffix(name, "Millis"):
		return pick[int64](g, 1, 5, 30, 100, 1000, 1000, 1000, 1000, 1000, 0, -1)
	case strings.HasSuffix(name, "Bytes"):
		return pick[int64](g, 1<<20, 1<<20, 1, 0, -1, 1<<31-1)
	case g.IntN(30) == 0:
		return pick[int64](g, -2, -3, -4, -5, -6, 1<<15-1, 1<<31-1, -1<<31, 1<<63-1, -1<<63)
	default:
		return pick[int64](g, 0, 0, 0, 0, 1, 1, 2, 3, -1, -1)
	}
}

func (g *generator) batch() []byte {
	const transactionalFlag = 0x10
	b := kmsg.RecordBatch{
		Attributes: pick[int16](g, 0, 0, transactionalFlag, transactionalFlag, int16(g.IntN(128))), NumRecords: 2, LastOffsetDelta: 1,
		FirstTimestamp: g.number(""), MaxTimestamp: g.number(""), FirstSequence: pick[int32](g, 0, 0, 2, 4, 1<<31-1),
		ProducerID: -1, ProducerEpoch: -1, Records: append(record(0, "a"), record(1, "b")...),
	}
	if g.IntN(3) > 0 {
		g.fill(reflect.ValueOf(&b.ProducerID).Elem(), "ProducerID")
		g.fill(reflect.ValueOf(&b.ProducerEpoch).Elem(), "ProducerEpoch")
	}
	raw := commitlog.Encode(b)
	if g.IntN(20) == 0 {
		raw = raw[:g.IntN(len(raw))]
	}
	return raw
}
