package preview

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTail(t *testing.T) {
	cluster := kfake.MustCluster(kfake.NumBrokers(2), kfake.SeedTopics(3, "orders", "empty"))
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...),
		kgo.TransactionalID("t"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)

	// Each record is followed by its transaction's marker, and the capitals are aborted.
	for i, letter := range "abcdefGH" {
		r := &kgo.Record{Topic: "orders", Partition: int32(i / 3 % 2), Value: []byte{byte(letter)}, Timestamp: time.Now().Add(time.Duration(i) * time.Second)}
		if err := client.BeginTransaction(); err != nil {
			t.Fatal(err)
		}
		if err := client.ProduceSync(t.Context(), r).FirstErr(); err != nil {
			t.Fatal(err)
		}
		if err := client.EndTransaction(t.Context(), letter >= 'a'); err != nil {
			t.Fatal(err)
		}
	}
	for _, tt := range []struct {
		topic string
		tail  Tail
		want  string
	}{
		{"orders", Tail{client, 1, false}, "H"},
		{"orders", Tail{client, 4, false}, "efGH"},
		{"orders", Tail{client, 4, true}, "cdef"},
		{"orders", Tail{client, MaxTail, true}, "abcdef"},
		{"empty", Tail{client, 5, false}, ""},
	} {
		samples, err := tt.tail.Read(t.Context(), tt.topic)
		var got strings.Builder
		for _, s := range samples {
			got.Write(s.Value)
		}
		if err != nil || got.String() != tt.want {
			t.Errorf("%d of %s: got %q, %v, want %q", tt.tail.Records, tt.topic, &got, err, tt.want)
		}
	}
	if _, err := (Tail{Client: client, Records: 1}).Read(t.Context(), "missing"); err == nil {
		t.Error("a missing topic gave no error")
	}
}
