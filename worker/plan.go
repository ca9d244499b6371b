package worker

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/redact"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/internal/records/pipeline"
	"github.com/sinkworker/sinkworker/subscription"
)

// plan is a connector's config, resolved and checked. It never changes.
type plan struct {
	props       map[string]string
	name        string
	class       string
	tasks       int
	exactlyOnce bool
	rateLimit   int // records a second; 0 if there is none
	selector    *subscription.Selector
	sink        connect.Sink
	errors      errorPolicy

	transactionTopic string // empty unless whole source transactions are applied

	consumer, producer, admin *kafka.Settings
	group                     kafka.Group

	keys     connect.Keys
	problems connect.Problems
	redactor redact.Redactor
}

func (w *Worker) plan(written map[string]string) *plan {
	props, secrets, unresolved := w.resolve(written)
	cfg := w.connectorKeys.Parse(props)
	p := &plan{
		props: props, name: cfg.String(nameKey), tasks: cfg.Int(tasksKey),
		exactlyOnce: cfg.ExactlyOnce(), rateLimit: cfg.Int(rateKey), keys: w.connectorKeys,
	}
	if len(p.name) > maxNameLength || strings.ContainsFunc(p.name, unicode.IsControl) || !utf8.ValidString(p.name) {
		cfg.Errorf(nameKey, "it may hold no control character and at most %d bytes of UTF-8", maxNameLength)
	}

	var err error
	p.selector, err = subscription.NewSelector(cfg)
	cfg.Report(connect.ProblemsOf(err)...)
	p.errors = p.errorPolicy(cfg)
	p.planSink(cfg, w.opts.Registry)

	chain, problems := pipeline.New(w.opts.Registry, w.opts.Props, props)
	cfg.Report(problems...)
	if chain != nil {
		p.keys, secrets = p.keys.With(chain.Keys()...), append(secrets, chain.Secrets()...)
	}

	p.planTransactions(cfg, chain)

	source := kafka.Source{Worker: w.opts.Props, Connector: props, Embedded: w.opts.EmbeddedBroker, LatestWorker: w.opts.LatestProps}
	settings := func(role kafka.Role) *kafka.Settings {
		s, problems := source.Settings(role)
		cfg.Report(problems...)
		secrets = append(secrets, s.Secrets()...)
		return s
	}
	p.consumer, p.producer, p.admin = settings(kafka.Consumer), settings(kafka.Producer), settings(kafka.Admin)
	p.group = p.consumer.Group(p.name)

	isUnresolved := func(key string) bool {
		return slices.ContainsFunc(unresolved, func(u connect.Problem) bool { return u.Key == key })
	}
	for name, value := range props {
		if key, _ := p.keys.Find(name); key.Type == connect.PasswordKey && (!isUnresolved(name) || !strings.HasPrefix(value, "${")) {
			secrets = append(secrets, value)
		}
	}
	p.redactor = redact.New(append(secrets, w.opts.Secrets...)...)
	p.redactor.HidesData = !p.errors.logMessages

	// The worker's problems were reported once, and a placeholder that did not
	// resolve would only add a complaint about its own text.
	own := slices.DeleteFunc(cfg.Problems(), func(problem connect.Problem) bool {
		return slices.Contains(w.problems, problem) || isUnresolved(problem.Key)
	})
	for i, problem := range own {
		if props[problem.Key] != written[problem.Key] {
			own[i].Message = redact.Fragments(problem.Message, secrets)
		}
	}
	p.problems = p.redactor.Problems(append(unresolved, own...))
	return p
}

func (w *Worker) resolve(written map[string]string) (props map[string]string, secrets []string, problems connect.Problems) {
	if w.opts.Resolve == nil {
		return maps.Clone(written), nil, nil
	}
	props, secrets, err := w.opts.Resolve(written)
	if props == nil {
		props = maps.Clone(written)
	}
	problems = connect.ProblemsOf(err)

	// The names in these lists become parts of keys, which are never hidden.
	for _, list := range []string{"transforms", "predicates"} {
		for name := range strings.SplitSeq(props[list], ",") {
			name = strings.TrimSpace(name)
			if _, typed := written[list+"."+name+".type"]; props[list] != written[list] && name != "" && !typed {
				problems = append(problems, connect.Problem{Key: list, Message: "its placeholder gives a name that has no " + list + ".<name>.type"})
				delete(props, list)
				break
			}
		}
	}
	return props, secrets, problems
}

func (p *plan) planSink(cfg *connect.Config, registry *connect.Registry) {
	if !cfg.IsSet(classKey) {
		return
	}
	class, err := registry.Sinks.Find(cfg.String(classKey))
	if err != nil {
		advice := "Java connectors do not load here; `sinkworker plugins` lists the sinks"
		if strings.Contains(strings.ToLower(cfg.String(classKey)), "iceberg") {
			advice = "the Iceberg sink is a plugin: put sinkworker-plugin-iceberg beside the worker's program, or on plugin.path"
		}
		cfg.Errorf(classKey, "%v (%s)", err, advice)
		return
	}
	p.class, p.keys = class.Name, p.keys.With(class.Keys...)

	if key, _ := p.keys.Find(connect.DeliveryGuaranteeKey); !cfg.IsSet(key.Name) {
		p.exactlyOnce = key.Default == "exactly-once" // a class may bring its own default
	}

	sink, problems := class.Build(p.props)
	cfg.Report(problems...)
	cfg.Report(p.keys.Unknown(p.props)...)
	if problems.Err() != nil {
		return
	}
	p.sink = sink
	if _, keepsCursors := sink.(connect.CursorStore); p.exactlyOnce && !keepsCursors {
		cfg.Errorf(connect.DeliveryGuaranteeKey, "the %s sink can deliver only at least once", class.Name)
	}
}

const defaultBatchRecords = 1000

// tuning returns the sink's preferences, under the connector's limits.
func (p *plan) tuning() (tuning connect.Tuning) {
	if tuner, ok := p.sink.(connect.Tuner); ok {
		tuning = tuner.Tuning()
	}
	tuning.BatchRecords = cmp.Or(p.group.MaxRecords, max(tuning.BatchRecords, 0), defaultBatchRecords)
	if p.rateLimit > 0 {
		tuning.BatchRecords = min(tuning.BatchRecords, max(p.rateLimit/paceBatches/p.tasks, 1))
	}
	return tuning
}

func (p *plan) readsCommitted() bool { return p.consumer.ReadsCommitted(p.exactlyOnce) }

func (p *plan) closeSink() {
	if closer, ok := p.sink.(io.Closer); ok {
		_ = closer.Close() // its writers are closed, so nothing is left to lose
	}
}

func (p *plan) reads(topic string) bool {
	if p.selector == nil || topic == "" {
		return false
	}
	selected, err := p.selector.Selects(topic)
	return selected && err == nil
}
