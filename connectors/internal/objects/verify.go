package objects

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/format"
	"github.com/sinkworker/sinkworker/connectors/internal/layout"
	"github.com/sinkworker/sinkworker/connectors/internal/rewrite"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
)

// Browser is a [Store] whose files can be read back.
type Browser interface {
	// Browse calls read for each file whose name has the prefix and is wanted. It
	// needs no Open, creates nothing, and has the whole file at hand by then.
	Browse(ctx context.Context, prefix string, wanted func(name string) bool, read func(name string, content *io.SectionReader)) error
}

// inspector compares rows, whichever objects they lie in, since those depend on the clock.
type inspector struct {
	writer  // only to encode records as a writer does
	store   Browser
	targets map[string]target
	names   map[target]string
	run     run

	isPublished bool // all that the cursors covered when the first Scan began
}

// target is one output of the objects of one routed topic.
type target struct {
	topic  string
	output int
}

// run is records in a row that would fit one object.
type run struct {
	topic   string
	shapes  [maxOutputs]format.Shape
	records []int
	rows    [maxOutputs][][]byte
}

// Inspect implements [connect.Verifier].
func (s *Sink) Inspect(_ context.Context, task connect.Task) (connect.Inspector, error) {
	store, canBrowse := s.store.(Browser)
	if !canBrowse {
		return nil, errors.New("its objects can't be read back")
	}
	if _, inFolders := s.config.Layout.(*layout.Folders); inFolders && !strings.HasSuffix(s.config.Place, "/") {
		return nil, connect.ConfigError(keyFolderDelim, "it is not /, so one topic's objects can't be told from another's")
	}
	in := &inspector{store: store, targets: make(map[string]target), names: make(map[target]string)}
	in.sink, in.config, in.task, in.partitions = s, &s.config, task, make(map[connect.Partition]*partition)
	for _, output := range s.config.Outputs {
		if !output.Format.IsReadable() {
			return nil, errors.New("nothing separates the records in an object, so they can't be read back")
		}
		in.encoders = append(in.encoders, output.Format.NewEncoder())
	}
	return in, nil
}

func (in *inspector) nameOf(t target) string {
	if in.names[t] == "" {
		t.topic = strings.Clone(t.topic)
		name := strings.ReplaceAll(in.config.Place, TopicMark, t.topic)
		if strings.HasSuffix(name, "/") {
			name += "*" + in.config.Outputs[t.output].Extension
		}
		in.names[t], in.targets[name] = name, t
	}
	return in.names[t]
}

func (in *inspector) Expect(_ context.Context, records []connect.Record, yield func(*connect.Item)) error {
	now := time.Now()
	for i := range records {
		r := &records[i]
		if in.partitions[r.Origin] == nil {
			in.partitions[r.Origin] = &partition{id: r.Origin, streams: make(map[streamKey]*stream)}
		}
		s, _, refusal := in.locate(in.partitions[r.Origin], r, now)
		if refusal != nil || r.Topic != in.run.topic || in.placed.shapes != in.run.shapes {
			if err := in.endRun(yield); err != nil {
				return err
			}
		}
		if refusal != nil {
			yield(&connect.Item{Record: i, Target: in.nameOf(target{r.Topic, 0}), Action: connect.Refuse, Err: refusal})
		} else if s != nil {
			in.run.topic, in.run.shapes, in.run.records = s.topic, in.placed.shapes, append(in.run.records, i)
			for output := range in.encoders {
				in.run.rows[output] = append(in.run.rows[output], append([]byte{}, in.placed.rows[output]...))
			}
		}
	}
	return in.endRun(yield)
}

func (in *inspector) endRun(yield func(*connect.Item)) error {
	ended := in.run
	if in.run = (run{}); len(ended.records) == 0 {
		return nil
	}
	for i, output := range in.config.Outputs {
		item, records := connect.Item{Target: in.nameOf(target{ended.topic, i}), Parts: make([]connect.Part, 1)}, ended.records
		err := output.Format.ReadBack(ended.shapes[i], ended.rows[i], func(row []byte) {
			item.Record, item.Parts[0].Content, records = records[0], row, records[1:]
			yield(&item)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Scan takes an object that can't be read for one extra row. Its own rows are then missing.
func (in *inspector) Scan(ctx context.Context, name string, yield func(*connect.Item)) error {
	t, item := in.targets[name], connect.Item{Parts: make([]connect.Part, 1)}
	if err := in.awaitPublished(ctx); err != nil {
		return err
	}
	prefix, wanted := in.objectsOf(t)
	return in.store.Browse(ctx, prefix, wanted, func(name string, content *io.SectionReader) {
		rows := int64(0)
		err := connect.Safely(func() error {
			return in.config.Outputs[t.output].Format.Read(content, func(row []byte) {
				rows++
				item.Parts[0].Content, item.Where = row, strconv.AppendInt(append(append(item.Where[:0], name...), ", row "...), rows, 10)
				yield(&item)
			})
		})
		if err != nil {
			item.Where = fmt.Appendf(nil, "%s, which is damaged: %.200v", name, err)
			item.Parts[0].Content = item.Where
			yield(&item)
		}
	})
}

// awaitPublished waits for the uploads that a cursor covers a moment before they can be seen.
func (in *inspector) awaitPublished(ctx context.Context) error {
	if in.isPublished || !in.config.ExactlyOnce {
		return nil
	}
	names, err := in.sink.store.List(ctx, in.sink.cursorFolder(in.task), math.MaxInt)
	if err != nil {
		return err
	}
	in.isPublished = true
	return each(ctx, in.sink.commits, names, func(name string) error {
		if !strings.HasSuffix(name, cursorExtension) {
			return nil
		}
		c, err := in.sink.readCursor(ctx, name)
		for i := 0; err == nil && i < len(c.state.Pending); i++ {
			err = in.awaitUpload(ctx, c.state.Pending[i])
		}
		return err
	})
}

func (in *inspector) awaitUpload(ctx context.Context, u Upload) error {
	const patience = 30 * time.Second
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		staged, err := in.sink.store.Staged(ctx, u.Name)
		if err != nil || !slices.ContainsFunc(staged, func(other Upload) bool { return other.ID == u.ID }) {
			return err
		}
		if err := backoff.Sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
	return errors.New("a task has committed an object and not yet published it: let the connector run, and verify again")
}

var templateVariable = regexp.MustCompile(`\{\{.*?\}\}`)

// objectsOf tells a target's objects by their names.
func (in *inspector) objectsOf(t target) (prefix string, wanted func(name string) bool) {
	place, outputs := in.config.Place, in.config.Outputs
	prefix, _, _ = strings.Cut(strings.ReplaceAll(place, TopicMark, t.topic), "{{")
	extension := outputs[t.output].Extension
	if _, inFolders := in.config.Layout.(*layout.Folders); inFolders {
		return prefix, func(name string) bool {
			for _, other := range outputs { // ".keys.json" ends as ".json" does
				if len(other.Extension) > len(extension) && strings.HasSuffix(name, other.Extension) {
					return false
				}
			}
			return strings.HasSuffix(name, extension)
		}
	}
	stem := strings.TrimSuffix(place, extension)
	literals, pattern := templateVariable.Split(stem, -1), "^"
	for i, variable := range templateVariable.FindAllString(stem, -1) {
		switch pattern += regexp.QuoteMeta(literals[i]); {
		case strings.Contains(variable, "topic"):
			pattern += regexp.QuoteMeta(t.topic)
		case strings.Contains(variable, "_date"):
			pattern += `\d+-\d\d-\d\d`
		default:
			pattern += `\d+`
		}
	}
	pattern += regexp.QuoteMeta(literals[len(literals)-1]) + `(\+\w+)?` + regexp.QuoteMeta(extension) + "$" // see distinctName
	return prefix, regexp.MustCompile(pattern).MatchString
}

// Repair stores the missing rows in new objects, which can undo nothing.
func (in *inspector) Repair(ctx context.Context, _ []connect.Removal, records []connect.Record, _ func() error) error {
	if len(in.config.Outputs) > 1 {
		return connect.ConfigError("store.kafka.keys", "keys or headers are stored beside the values, and a repair would double those that are there")
	}
	config := *in.config
	config.ExactlyOnce, config.salt = false, rand.Text()
	return rewrite.Records(ctx, New(config, in.sink.store), in.task, records)
}

func (*inspector) Close() error { return nil }
