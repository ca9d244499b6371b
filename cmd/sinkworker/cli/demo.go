package cli

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	_ "modernc.org/sqlite" // to read back what the sql sink wrote

	"github.com/sinkworker/sinkworker/internal/broker"
	"github.com/sinkworker/sinkworker/internal/control/config"
	"github.com/sinkworker/sinkworker/worker"
)

const (
	demoPattern  = `orders\..*`
	demoTimeout  = time.Minute
	demoDatabase = "orders.db"
	demoPoison   = `{"id": oops`
)

func (a *app) demoCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "demo [--dir DIR]",
		Short: "Watch a pattern sink pick up topics and get past a bad record, with nothing to install",
		Long: `Start the embedded broker on a free port, run a file sink and a SQLite sink with a
topic pattern, and create topics while they run. One is held at a bad record while
the others flow, until that record is skipped. Then print what landed and where.
Running it again in the same DIR appends to what is there.`,
		Example: "  sinkworker demo\n  sinkworker demo --dir out",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilSignalled(cmd.Context())
			defer stop()
			ctx, cancel := context.WithTimeout(ctx, demoTimeout)
			defer cancel()
			return a.demo(ctx, dir)
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "the directory for the output (default: a new temporary one)")
	return cmd
}

// demo is one run of the demo.
type demo struct {
	*app
	dir        string
	producer   *kgo.Client
	connectors []*worker.Connector
	orders     int
}

func (a *app) demo(ctx context.Context, dir string) (err error) {
	if dir == "" {
		dir, err = os.MkdirTemp("", "sinkworker-demo-")
	} else if dir, err = filepath.Abs(dir); err == nil {
		err = os.MkdirAll(dir, 0o777)
	}
	if err != nil {
		return err
	}
	state, err := os.MkdirTemp("", "sinkworker-demo-state-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(state)) }()

	s := a.newSetup(ctx, &config.File{Props: map[string]string{
		"broker.listeners": "PLAINTEXT://127.0.0.1:0", stateDirKey: state, logLevelKey: "error",
	}})
	if err := a.requireValid(s); err != nil {
		return err
	}
	b, err := broker.Start(ctx, s.broker)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	address := b.Endpoints()[0].Address()
	a.printf("The embedded broker is up on %s.\n", address)

	d := &demo{app: a, dir: dir}
	if d.producer, err = kgo.NewClient(kgo.SeedBrokers(address), kgo.AllowAutoTopicCreation()); err != nil {
		return err
	}
	defer d.producer.Close()
	w, _ := worker.New(s.workerOptions(b.Dial))
	defer w.Close()
	if err := d.play(ctx, w); err != nil {
		return err
	}
	w.Close()
	return d.report(ctx)
}

func (d *demo) sinks() []map[string]string {
	return []map[string]string{
		{"name": "files", "connector.class": "file", "file": filepath.Join(d.dir, "${topic}.jsonl")},
		{"name": "tables", "connector.class": "sql", "connection.url": d.databaseURL()},
	}
}

func (d *demo) databaseURL() string {
	return (&url.URL{Scheme: "file", Path: filepath.Join(d.dir, demoDatabase)}).String()
}

func (d *demo) play(ctx context.Context, w *worker.Worker) error {
	if _, err := d.produce(ctx, "payments.eu", 2); err != nil {
		return err
	}
	first, err := d.produce(ctx, "orders.eu", 3)
	if err != nil {
		return err
	}
	d.printf("It holds the topics orders.eu and payments.eu.\n\n")

	for _, props := range d.sinks() {
		props["topics.pattern"] = demoPattern
		props["errors.scope"] = "partition"
		props["errors.log.include.messages"] = "true"
		d.printf("Starting a %s sink with topics.pattern=%s and errors.scope=partition\n", props["connector.class"], demoPattern)
		c := w.Start(props)
		c.Run(0)
		d.connectors = append(d.connectors, c)
	}
	if err := d.await(ctx, "orders.eu", first); err != nil {
		return err
	}

	d.printf("\nCreating the topic orders.uk while the worker runs. Its first record is %s\n", demoPoison)
	if err := d.producer.ProduceSync(ctx, &kgo.Record{Topic: "orders.uk", Value: []byte(demoPoison)}).FirstErr(); err != nil {
		return fmt.Errorf("produce to orders.uk: %w", err)
	}
	waiting, err := d.produce(ctx, "orders.uk", 2)
	if err != nil {
		return err
	}
	if err := d.until(ctx, func(c *worker.Connector) bool { return len(c.Status().Held) > 0 }); err != nil {
		return fmt.Errorf("wait for orders.uk to be held: %w", err)
	}
	for _, hold := range d.connectors[0].Status().Held {
		d.printf("  %s is held: %s\n", hold.Topic, hold.Cause)
	}

	d.printf("\nCreating the topic orders.us, which does not wait for it.\n")
	late, err := d.produce(ctx, "orders.us", 2)
	if err != nil {
		return err
	}
	if err := d.await(ctx, "orders.us", first+late); err != nil {
		return err
	}

	d.printf("\nSkipping the bad record, as with: sinkworker skip CONNECTOR --topic orders.uk --partition 0 --offset 0\n")
	for _, c := range d.connectors {
		record, err := c.Peek(ctx, "orders.uk", 0, 0)
		if err != nil {
			return err
		}
		c.SetSkips([]worker.Place{record.Place})
	}
	return d.await(ctx, "orders.uk", first+late+waiting)
}

func (d *demo) produce(ctx context.Context, topic string, count int) (uint64, error) {
	items := []string{"kettle", "lamp", "teapot", "rug", "clock"}
	var records []*kgo.Record
	for range count {
		d.orders++
		value := fmt.Sprintf(`{"id":%d,"item":%q,"price":%.2f}`, d.orders, items[d.orders%len(items)], 7.25*float64(d.orders))
		records = append(records, &kgo.Record{Topic: topic, Value: []byte(value)})
	}
	if err := d.producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return 0, fmt.Errorf("produce to %s: %w", topic, err)
	}
	return uint64(count), nil
}

// await returns once every sink has taken total records.
func (d *demo) await(ctx context.Context, topic string, total uint64) error {
	started := time.Now()
	if err := d.until(ctx, func(c *worker.Connector) bool { return c.Stats().RecordsOut >= total }); err != nil {
		return fmt.Errorf("wait for %s to land: %w", topic, err)
	}
	d.printf("  %s landed after %v.\n", topic, time.Since(started).Round(10*time.Millisecond))
	return nil
}

// until returns once every connector has met the condition, or one has failed.
func (d *demo) until(ctx context.Context, met func(*worker.Connector) bool) error {
	for _, c := range d.connectors {
		for !met(c) {
			status := c.Status()
			for _, task := range status.Tasks {
				if task.State == worker.Failed || task.Interrupted {
					status.Failure += task.LastError
				}
			}
			if status.Failure != "" {
				return errors.New(status.Failure)
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	return nil
}

// report prints what is in the destinations now.
func (d *demo) report(ctx context.Context) error {
	selected := d.connectors[0].Topics()
	d.printf("\nThe pattern selected %s, and left payments.eu alone.\n", strings.Join(selected, ", "))
	for _, topic := range selected {
		path := filepath.Join(d.dir, topic+".jsonl")
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		d.printf("\n%s\n", path)
		for line := range bytes.Lines(content) {
			d.printf("  %s", line)
		}
	}

	database, err := sql.Open("sqlite", d.databaseURL())
	if err != nil {
		return err
	}
	defer database.Close()
	for _, topic := range selected {
		d.printf("\n%s, table %q\n", filepath.Join(d.dir, demoDatabase), topic)
		if err := d.printTable(ctx, database, topic); err != nil {
			return fmt.Errorf("read the table %s: %w", topic, err)
		}
	}
	return nil
}

func (d *demo) printTable(ctx context.Context, database *sql.DB, table string) error {
	rows, err := database.QueryContext(ctx, `SELECT id, item, price FROM "`+table+`"`)
	if err != nil {
		return err
	}
	defer rows.Close()
	d.printf("  %2s  %-7s %6s\n", "id", "item", "price")
	for rows.Next() {
		var id, item string
		var price float64
		if err := rows.Scan(&id, &item, &price); err != nil {
			return err
		}
		d.printf("  %2s  %-7s %6.2f\n", id, item, price)
	}
	return rows.Err()
}
