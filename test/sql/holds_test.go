package sql

import (
	"errors"
	"fmt"
	"maps"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

// numbered returns a record for each topic in turn, whose n is its offset.
func (k *task) numbered(topics ...string) (messages []message) {
	for i, topic := range topics {
		messages = append(messages, message{topic, "", fmt.Sprintf(`{"n":%d}`, k.offset+int64(i))})
	}
	return messages
}

func (k *task) cursors() []connect.Cursor {
	k.t.Helper()
	cursors, err := k.sink.Cursors(k.t.Context(), k.identity)
	if err != nil {
		k.t.Fatal(err)
	}
	return cursors
}

func (k *task) wantCursors(want map[string]int64) {
	k.t.Helper()
	got := make(map[string]int64)
	for _, cursor := range k.cursors() {
		got[cursor.Topic] = cursor.Next
	}
	if !maps.Equal(got, want) {
		k.t.Errorf("the cursors are %v, want %v", got, want)
	}
}

// wantOnlyBHeld breaks the table b of an exactly-once task, and then mends it.
func (k *task) wantOnlyBHeld(scope connect.Scope, breakIt func() (mend func())) {
	k.t.Helper()
	k.assign("a", "b", "c")
	k.write(k.numbered("a", "b", "c")...)

	mend := breakIt()
	k.writeHolding(map[string]int64{"b": 4}, k.numbered("a", "b", "c", "b", "a")...)
	if cause := k.held["b"].cause; connect.ScopeOf(cause) != scope {
		k.t.Errorf("the cause %q has the scope %d, want %d", cause, connect.ScopeOf(cause), scope)
	}
	k.offset = 4
	k.writeHolding(map[string]int64{"b": 4}, k.numbered("b")...)
	k.wantCursors(map[string]int64{"a": 8, "b": 4, "c": 6})
	k.want("SELECT n FROM a UNION ALL SELECT n FROM c ORDER BY n", "0", "2", "3", "5", "7")

	mend()
	k.offset = 4
	k.write(k.numbered("b", "b")...)
	k.want("SELECT n FROM b ORDER BY n", "1", "4", "5")
}

const threeTables = "CREATE TABLE a (n int); CREATE TABLE b (n int); CREATE TABLE c (n int)"

func TestAMissingTableHoldsOnlyItsPartitions(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec(threeTables)
		d.start(exactlyOnce, props{"auto.create": "false"}).wantOnlyBHeld(connect.ConfigScope, func() func() {
			d.exec("ALTER TABLE b RENAME TO away")
			return func() { d.exec("ALTER TABLE away RENAME TO b") }
		})
	})
}

func TestAPartitionThatFeedsTwoTablesStopsAtItsFirstRecordForTheBrokenOne(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE a (n int CHECK (n <> 2))")
		task := d.start(exactlyOnce, props{
			"connector.class": debezium, "table.name.format": "${source.table}",
		})
		task.assign("t")
		event := func(table string, n int) string {
			return fmt.Sprintf(`{"op":"c","source":{"table":%q},"after":{"n":%d}}`, table, n)
		}
		task.writeHolding(map[string]int64{"t": 1}, values(event("a", 0), event("b", 1), event("a", 2), event("a", 3))...)
		task.wantCursors(map[string]int64{"t": 1})
		d.want("SELECT n FROM a", "0")
	})
}

func TestARefusedRecordLandsOnceItsTableIsRepaired(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (n int, day date)")
		task, records := d.start(props{"auto.evolve": "false"}), values(`{"n":1,"m":1}`, `{"n":2,"day":"soon"}`)
		task.writeRejecting(map[int]string{0: `"m"`, 1: "date"}, records...)
		d.exec("ALTER TABLE t ADD m int")
		task.write(records[0])
		d.exec("ALTER TABLE t DROP day", "ALTER TABLE t ADD day text")
		task.write(records[1])
		d.want("SELECT n, m, day FROM t ORDER BY n", "1|1|NULL", "2|NULL|soon")
	})
}

func TestSkippedRecordsAreCountedAsDropped(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)")
		task := d.start(byID, props{"insert.mode": "update", "delete.enabled": "false"})
		task.write(message{"t", "1", `{"n":1}`}, message{"t", "1", ""}, message{"t", "3", ""})
		if want := (map[string]int{"skipped_delete": 2}); !maps.Equal(task.dropped, want) {
			t.Errorf("dropped %v, want %v", task.dropped, want)
		}
	})
}

func TestReadingCursorsMakesNothing(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		d.start().wantCursors(nil)
		if _, err := d.tryCells("SELECT * FROM sinkworker_cursors"); err == nil {
			t.Error("there is a cursor table")
		}
	})
}

func TestARevokedPartitionsNewOwnerDoesNotFenceTheRest(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		first, second := d.start(exactlyOnce), d.start(exactlyOnce)
		first.assign("a", "b")
		first.write(first.numbered("a", "b")...)
		written := connect.Offsets{{Topic: "b"}: 2}
		if durable, err := first.writer.(connect.Revoker).Revoke(t.Context(), written); err != nil || !maps.Equal(durable, written) {
			t.Fatalf("Revoke gave %v, %v", durable, err)
		}
		if resume := second.assign("b"); !maps.Equal(resume, written) {
			t.Errorf("the new owner resumes at %v", resume)
		}
		first.write(first.numbered("a")...)

		second.assign("a")
		if _, err := first.try(first.numbered("a")...); !errors.Is(err, connect.ErrFenced) {
			t.Errorf("after a takeover, Write gave %v", err)
		}
	})
}
