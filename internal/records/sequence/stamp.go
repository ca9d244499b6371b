package sequence

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
)

type kind uint8

const (
	blank    kind = iota // it changes no row: a tombstone, a notice or one of Kafka's markers
	change               // an event of a transaction
	snapshot             // a row of a snapshot
	lone                 // an event of neither: MySQL's truncate, or a row of an incremental snapshot
	begin                // of a transaction, in the transaction topic
	end
	unfit  // it can't be decoded
	misfit // it shows that the source is set up wrongly, so no transaction can be trusted
)

// Stamp is a record's place in the source's order. It borrows no memory. The
// zero value is that of a record which changes nothing.
type Stamp struct {
	kind       kind
	isLast     bool // of a snapshot
	id         string
	at         position
	order      int64 // in the transaction, from 1; of an end, the number of events
	topicOrder int64
	parts      []part // of an end
	cause      error  // of an unfit record or a misfit
}

// IsSnapshot reports whether the record is a row of a snapshot.
func (s *Stamp) IsSnapshot() bool { return s.kind == snapshot }

// part is a transaction's events in one topic.
type part struct {
	topic        string
	count, taken int64
	next         int // the lane whose head is the next of them, or -1 if that is not known
}

// Unreadable returns the stamp of a record that can't be decoded.
func Unreadable(cause error) Stamp { return Stamp{kind: unfit, cause: cause} }

// Stamper reads stamps from the values that Debezium writes.
type Stamper struct {
	prefix  string
	selects func(topic string) bool
	topics  map[string]string // by table; empty for one that is left out
	checked map[string]bool   // the topics that are named after their tables
	series  string            // the last one, to share its memory
}

// maxNames bounds what is remembered of tables that come and go.
const maxNames = 100_000

// NewStamper returns a Stamper for a connector that reads the topics that selects accepts.
func NewStamper(transactionTopic string, selects func(topic string) bool) *Stamper {
	prefix := transactionTopic[:strings.LastIndex(transactionTopic, ".")+1]
	return &Stamper{prefix: prefix, selects: selects, topics: map[string]string{}, checked: map[string]bool{}}
}

var (
	errNoEvent = errors.New("it is not a Debezium change event: the source must not unwrap its events, and value.converter must match the source's")
	errNoBlock = errors.New("its event has no transaction block: set provide.transaction.metadata=true on the source")
	errNoMark  = errors.New("it is neither the BEGIN nor the END of a transaction: " + connect.TransactionsKey + " must name Debezium's transaction topic")
)

// Event stamps a value of a table's topic.
func (s *Stamper) Event(topic string, value connect.Data) Stamp {
	event := debezium.Open(value)
	block := field(value, "transaction")
	id := field(block, "id").Value.Text()
	switch phase := field(event.Source, "snapshot").Value.Text(); {
	case value.Value.IsNull(), event.Kind == debezium.Notice && id == "":
		return Stamp{}
	case event.Kind == debezium.NoEvent && !field(value, "ddl").Value.IsNull(): // a schema change with no schema
		return Stamp{}
	case event.Kind == debezium.NoEvent:
		return Stamp{kind: misfit, cause: errNoEvent}
	case event.IsSnapshot && phase != "incremental":
		return Stamp{kind: snapshot, isLast: phase == "last"}
	case id == "" && event.IsSnapshot:
		return Stamp{kind: lone}
	case id == "" && event.Kind == debezium.Truncate && !field(event.Source, "file").Value.IsNull():
		return Stamp{kind: lone, at: s.keep(binlogPositionOf(event.Source))}
	case id == "":
		return Stamp{kind: misfit, cause: errNoBlock}
	case event.Kind == debezium.Notice:
		return Stamp{}
	}
	if err := s.checkName(topic, event.Source); err != nil {
		return Stamp{kind: misfit, cause: err}
	}
	shared, at := parseID(id)
	if at.series == walSeries {
		at = walPosition(field(event.Source, "sequence").Value.Text(), at.n)
	}
	return Stamp{
		kind: change, id: strings.Clone(shared), at: s.keep(at),
		order: field(block, "total_order").Value.Int(), topicOrder: field(block, "data_collection_order").Value.Int(),
	}
}

// Boundary stamps a value of the transaction topic.
func (s *Stamper) Boundary(value connect.Data) Stamp {
	id := field(value, "id").Value.Text()
	switch status := field(value, "status").Value.Text(); {
	case status == "BEGIN":
		return Stamp{kind: begin}
	case status != "END" || id == "":
		return Unreadable(errNoMark)
	}
	shared, at := parseID(id)
	stamp := Stamp{kind: end, id: strings.Clone(shared), at: s.keep(at), order: field(value, "event_count").Value.Int()}
	tables := field(value, "data_collections")
	for _, item := range tables.Value.Items() {
		table := connect.Data{Value: item}
		if tables.Schema != nil {
			table.Schema = tables.Schema.Item
		}
		if topic := s.topicOf(field(table, "data_collection").Value.Text()); topic != "" {
			stamp.parts = append(stamp.parts, part{topic: topic, count: field(table, "event_count").Value.Int(), next: -1})
		}
	}
	return stamp
}

// topicOf returns a table's topic, or "" if the connector leaves it out.
func (s *Stamper) topicOf(table string) string {
	topic, known := s.topics[table]
	if known {
		return topic
	}
	if topic = s.prefix + strings.Map(legalInTopic, table); !s.selects(topic) {
		topic = ""
	}
	if len(s.topics) >= maxNames {
		clear(s.topics)
	}
	topic = strings.Clone(topic)
	s.topics[strings.Clone(table)] = topic
	return topic
}

func legalInTopic(r rune) rune {
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '-' {
		return r
	}
	return '_'
}

// checkName makes sure that no transaction looks empty just because the source renames its topics.
func (s *Stamper) checkName(topic string, source connect.Data) error {
	if s.checked[topic] {
		return nil
	}
	space := field(source, "schema").Value.Text()
	if space == "" {
		space = field(source, "db").Value.Text()
	}
	if table := space + "." + field(source, "table").Value.Text(); s.topicOf(table) != topic {
		return fmt.Errorf("a transaction names its tables, so the topic of %.200q has to be %.300q: rename topics in this connector, not in the source",
			table, s.prefix+strings.Map(legalInTopic, table))
	}
	s.checked[topic] = true
	return nil
}

func (s *Stamper) keep(p position) position {
	if p.series != s.series {
		s.series = strings.Clone(p.series)
	}
	return position{s.series, p.n}
}

func binlogPositionOf(source connect.Data) position {
	if gtid := field(source, "gtid").Value.Text(); gtid != "" {
		_, at := parseID(gtid)
		return at
	}
	return binlogPosition(field(source, "file").Value.Text(), uint64(field(source, "pos").Value.Int()))
}

func field(d connect.Data, name string) connect.Data {
	found, _ := d.Field(name)
	return found
}
