package cluster

import (
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// state is what the two logs and the group have told this worker. It does no
// I/O, and calls nobody while it is locked.
type state struct {
	log *slog.Logger

	// fileProblems says, by connector, why this worker has not taken its file's latest version.
	fileProblems atomic.Pointer[map[string]string]

	mu          sync.Mutex
	members     []member
	definitions map[string]*definition
	targets     map[string]Target
	turns       []turn // oldest first
	skips       table[skip]
	rewinds     table[Rewind]
	reports     table[report]   // by worker's token
	holds       table[holdList] // by worker's token
	topics      table[bool]     // the active ones, by name
}

func newState(log *slog.Logger) *state {
	return &state{
		log: log, definitions: map[string]*definition{}, targets: map[string]Target{},
		skips: table[skip]{}, rewinds: table[Rewind]{},
		reports: table[report]{}, holds: table[holdList]{}, topics: table[bool]{},
	}
}

// table holds a log's values of one kind, by connector and key.
type table[V any] map[string]map[string]V

func (t table[V]) apply(log *slog.Logger, connector, key string, e entry) {
	value, ok := decode[V](log, e)
	if !ok {
		delete(t[connector], key)
		if len(t[connector]) == 0 {
			delete(t, connector)
		}
		return
	}
	if t[connector] == nil {
		t[connector] = map[string]V{}
	}
	t[connector][key] = value
}

// applyConfigs passes over requests, and kinds that a later release may add.
func (s *state) applyConfigs(entries ...entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range entries {
		switch kind, name := cutKind(e.key); kind {
		case configKind:
			if props, ok := decode[map[string]string](s.log, e); ok && props != nil {
				s.definitions[name] = define(props)
			} else if e.value == nil {
				delete(s.definitions, name)
			}
		case targetKind:
			if target, ok := decode[Target](s.log, e); ok {
				s.targets[name] = target
			} else if e.value == nil {
				delete(s.targets, name)
			}
		case skipKind:
			key, connector, _ := strings.Cut(name, "/")
			s.skips.apply(s.log, connector, key, e)
		case rewindKind:
			key, connector, _ := strings.Cut(name, "/")
			s.rewinds.apply(s.log, connector, key, e)
		case turnKind:
			s.turns = slices.DeleteFunc(s.turns, func(t turn) bool { return t.id == name })
			if connector, ok := decode[string](s.log, e); ok {
				s.turns = append(s.turns, turn{name, connector})
			}
		}
	}
}

func (s *state) applyStatuses(entries ...entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range entries {
		kind, rest := cutKind(e.key)
		key, connector, _ := strings.Cut(rest, "/")
		switch kind {
		case reportKind:
			s.reports.apply(s.log, connector, key, e)
		case heldKind:
			s.holds.apply(s.log, connector, key, e)
		case topicKind:
			s.topics.apply(s.log, connector, key, e)
		}
	}
}

func decode[T any](log *slog.Logger, e entry) (value T, ok bool) {
	if e.value == nil {
		return value, false
	}
	if json.Unmarshal(e.value, &value) != nil {
		log.Error("skipping a stored value that is damaged", "key", e.key)
		return value, false
	}
	return value, true
}

// setMembers returns those that there were before.
func (s *state) setMembers(members []member) (before []member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, s.members = s.members, members
	return before
}

func (s *state) workers() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return workerIDs(s.members)
}

func (s *state) names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.definitions))
}

// wish is what the operator and the group ask of a connector.
type wish struct {
	*definition // nil if there is no such connector
	target      Target
	members     []member
	skips       map[string]skip
	rewinds     map[string]Rewind
}

func (s *state) wish(name string) wish {
	s.mu.Lock()
	defer s.mu.Unlock()
	return wish{s.definitions[name], s.targets[name], s.members, maps.Clone(s.skips[name]), maps.Clone(s.rewinds[name])}
}

// heard returns what the workers have published of a connector, by their tokens.
func (s *state) heard(name string) (map[string]report, map[string]holdList) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Collect(maps.All(s.reports[name])), maps.Collect(maps.All(s.holds[name]))
}

func (s *state) activeTopics(name string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.topics[name]))
}

// unlisted returns those of a connector's topics that the log lacks and has room for.
func (s *state) unlisted(name string, topics []string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	topics = slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return s.topics[name][topic] })
	return topics[:min(len(topics), max(maxActiveTopics-len(s.topics[name]), 0))]
}

// leftovers deletes what a worker has said of connectors that it no longer has.
// The first worker also clears up after dead workers and deleted connectors.
func (s *state) leftovers(self member, builds map[string]*build) []entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	isFirst := len(s.members) > 0 && s.members[0] == self
	isLeftOver := func(name, token string) bool {
		if token == self.Token {
			return builds[name] == nil
		}
		return isFirst && !slices.ContainsFunc(s.members, func(m member) bool { return m.Token == token })
	}
	entries := slices.Concat(s.reports.deletions(reportKind, isLeftOver), s.holds.deletions(heldKind, isLeftOver))
	for name, topics := range s.topics {
		if isFirst && s.definitions[name] == nil {
			for topic := range topics {
				entries = append(entries, unset(tableKey(topicKind, topic, name)))
			}
		}
	}
	return entries
}

func (t table[V]) deletions(kind string, unwanted func(connector, key string) bool) (entries []entry) {
	for connector, values := range t {
		for key := range values {
			if unwanted(connector, key) {
				entries = append(entries, unset(tableKey(kind, key, connector)))
			}
		}
	}
	return entries
}
