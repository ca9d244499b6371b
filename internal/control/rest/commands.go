package rest

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/sinkworker/sinkworker/internal/control/cluster"
	"github.com/sinkworker/sinkworker/worker"
)

// PartitionLag is one item of a connector's lag.
type PartitionLag struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Offset    int64   `json:"offset"` // the next to commit
	Records   int64   `json:"records"`
	Seconds   float64 `json:"seconds"`
}

func (a *api) lag(r *http.Request) (int, any, error) {
	lags, err := a.Node.PartitionLags(r.Context(), r.PathValue("name"))
	list := []PartitionLag{}
	for _, l := range lags {
		list = append(list, PartitionLag{l.Topic, l.Index, l.Next, l.Records, math.Round(l.Age.Seconds()*10) / 10})
	}
	return http.StatusOK, list, err
}

// Selection says why a connector is or is not reading a topic.
type Selection struct {
	Topic  string `json:"topic"`
	Read   bool   `json:"read"`
	Reason string `json:"reason"`
}

func (a *api) selection(r *http.Request) (int, any, error) {
	topic := r.URL.Query().Get("topic")
	if topic == "" {
		return 0, nil, errorf(http.StatusBadRequest, "name a topic, as in ?topic=orders")
	}
	read, why, err := a.Node.ExplainTopic(r.Context(), r.PathValue("name"), topic)
	return http.StatusOK, Selection{topic, read, why}, err
}

func spotIn(r *http.Request) (*cluster.Spot, error) {
	query := r.URL.Query()
	partition, badPartition := strconv.ParseUint(query.Get("partition"), 10, 31)
	offset, badOffset := strconv.ParseUint(query.Get("offset"), 10, 63)
	if query.Get("topic") == "" || badPartition != nil || badOffset != nil {
		return nil, errorf(http.StatusBadRequest, "a record is named by its topic, and its partition and offset as whole numbers from 0")
	}
	return &cluster.Spot{Topic: query.Get("topic"), Partition: int32(partition), Offset: int64(offset)}, nil
}

// peek answers each record in the form that the preview command reads, with more fields.
func (a *api) peek(r *http.Request) (_ int, _ any, err error) {
	var at *cluster.Spot
	if r.URL.RawQuery != "" {
		if at, err = spotIn(r); err != nil {
			return 0, nil, err
		}
	}
	records, err := a.Node.Peek(r.Context(), r.PathValue("name"), at)
	list := []map[string]any{}
	for _, record := range records {
		fields := record.Raw.Fields()
		fields["converted"], fields["cause"] = record.Converted, record.Cause
		list = append(list, fields)
	}
	return http.StatusOK, list, err
}

// Skipped is the answer to a skip.
type Skipped struct {
	cluster.Spot
	Done    bool   `json:"done"`
	Message string `json:"message"`
}

func (a *api) skip(r *http.Request) (int, any, error) {
	at, err := spotIn(r)
	if err != nil {
		return 0, nil, err
	}
	waitsFor, err := a.Node.Skip(r.Context(), r.PathValue("name"), *at)
	if waitsFor != "" {
		return http.StatusAccepted, Skipped{*at, false, fmt.Sprintf("The record at %s will be skipped once %s.", at, waitsFor)}, err
	}
	return http.StatusOK, Skipped{*at, true, fmt.Sprintf("Skipped %s.", at)}, err
}

// Rewound is the answer to a rewind.
type Rewound struct {
	Records     int64          `json:"records"`
	Uncommitted int64          `json:"uncommitted"`
	Doubles     bool           `json:"doubles"`
	Offsets     worker.Offsets `json:"offsets"`
	Done        bool           `json:"done"`
}

func (a *api) rewind(r *http.Request) (int, any, error) {
	name, query := r.PathValue("name"), r.URL.Query()
	to, err := time.Parse(time.RFC3339, query.Get("to"))
	if query.Get("to") == "earliest" {
		to = time.UnixMilli(0)
	} else if err != nil || to.IsZero() {
		return 0, nil, errorf(http.StatusBadRequest, "to: it must be earliest, or a time such as 2026-01-31T08:00:00Z")
	}
	rewind := cluster.Rewind{To: to.UTC(), Topics: query.Get("topics")}
	plan, err := a.Node.PlanRewind(r.Context(), name, rewind)
	answer := Rewound{Records: plan.Records, Uncommitted: plan.Uncommitted, Doubles: plan.Doubles, Offsets: plan.Offsets}
	switch {
	case err != nil:
		return 0, nil, err
	case rewind.Topics != "" && plan.Topics == 0:
		return 0, nil, errorf(http.StatusBadRequest, "the pattern %.200q matches none of the connector's topics; it must match a whole name", rewind.Topics)
	case flag(r, "dry_run", false):
		return http.StatusOK, answer, nil
	case plan.Records+plan.Uncommitted == 0:
	case plan.Doubles && !flag(r, "force", false):
		return 0, nil, errorf(http.StatusConflict, "the destination would hold these records twice, so nothing was changed: "+
			"remove them from it, or accept that, and rewind with --force (force=true)")
	default:
		err = a.Node.Rewind(r.Context(), name, rewind)
	}
	answer.Done = true
	return http.StatusOK, answer, err
}
