package sql

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
	"github.com/sinkworker/sinkworker/internal/base/placeholder"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
)

const (
	topicVariable = "${topic}"
	sourcePrefix  = "source."
	mappingKey    = "topics.to.tables.mapping"
)

// dotRule says what becomes of the dots in a topic's name.
type dotRule uint8

const (
	dotsKept dotRule = iota
	dotsSeparate
	dotsReplaced
	allPunctuationReplaced
)

// naming turns a topic into the parts of a table's name.
type naming struct {
	format     placeholder.Template
	usesSource bool
	topicDots  dotRule
	mapping    map[string]string

	canNormalize bool // the class has table.name.normalize
}

func (n *naming) parse(format string, hasSource bool) error {
	if n.format = placeholder.Parse(format); n.format.Malformed() {
		return errors.New("it has a ${ with no name or no closing }")
	}
	for _, part := range n.format {
		switch {
		case part.Name == "" || part.Name == "topic":
		case hasSource && strings.HasPrefix(part.Name, sourcePrefix):
			n.usesSource = true
		default:
			return fmt.Errorf("%.80q is not a variable that this class knows", placeholder.Literal(part.Name))
		}
	}
	return nil
}

// parts returns a table's name, after those of its database and schema if any.
func (n *naming) parts(topic string, source connect.Data) ([]string, error) {
	if n.mapping != nil {
		table, ok := n.mapping[topic]
		if !ok {
			return nil, connect.ConfigError(mappingKey, "it has no entry for the topic %q", topic)
		}
		return strings.Split(table, "."), nil
	}
	parts := []string{""}
	add := func(text string, splits bool) {
		split := []string{text}
		if splits {
			split = strings.Split(text, ".")
		}
		parts[len(parts)-1] += split[0]
		parts = append(parts, split[1:]...)
	}
	for _, part := range n.format {
		add(part.Text, true)
		if name, ok := strings.CutPrefix(part.Name, sourcePrefix); ok {
			value, _ := source.Field(name)
			if value.Value.IsNull() {
				return nil, db.Refuse("the table's name needs %s, which the record lacks", placeholder.Literal(part.Name))
			}
			add(string(tostring.Append(nil, value)), false)
		} else if part.Name != "" {
			add(n.topicText(topic), n.topicDots == dotsSeparate)
		}
	}
	return parts, nil
}

func (n *naming) topicText(topic string) string {
	return strings.Map(func(r rune) rune {
		isWord := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
		if n.topicDots == dotsReplaced && r == '.' || n.topicDots == allPunctuationReplaced && !isWord {
			return '_'
		}
		return r
	}, topic)
}

// storedName returns the name that the database keeps for the parts.
func storedName(database db.Database, parts []string, quoted bool) (db.Name, error) {
	var stored [3]string
	if len(parts) > len(stored) {
		return db.Name{}, db.Misnamed("it has more than three parts")
	}
	for i, part := range parts {
		var err error
		if stored[len(stored)-len(parts)+i], err = database.Identifier(strings.Clone(part), quoted); err != nil {
			return db.Name{}, err
		}
	}
	return db.Name{Catalog: stored[0], Schema: stored[1], Table: stored[2]}, nil
}

const cutMarkPrefix = "sinkworker v1: the name was cut; in full, its SHA-256 starts with "

// cutMark tells apart the names that are stored as one. It is empty for a name
// that is stored whole, and is otherwise the comment of a table made for it.
func cutMark(full, stored string) string {
	if len(full) == len(stored) {
		return ""
	}
	return fmt.Sprintf("%s%.8x", cutMarkPrefix, sha256.Sum256([]byte(full)))
}

// claims remembers, across a connector's tasks, which full name each long name
// in the database stands for.
type claims struct {
	mu    sync.Mutex
	names map[claim]string
}

type claim struct {
	table  db.Name
	column string // empty for the table itself
}

const (
	shortestCut = 60 // bytes; no database cuts a name to less
	maxClaims   = 100_000
)

// take returns an error if another name is already stored as this one is.
func (c *claims) take(what claim, full, stored string) error {
	if len(stored) < shortestCut {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	other, taken := c.names[what]
	if taken && cutMark(other, stored) != cutMark(full, stored) {
		return fmt.Errorf("the database cuts both %.300q and %.300q to %q", other, full, stored)
	}
	if !taken {
		if c.names == nil || len(c.names) >= maxClaims {
			c.names = make(map[claim]string)
		}
		c.names[what] = strings.Clone(full)
	}
	return nil
}

// adviceOnDots says how to get one name out of a topic whose dots separate parts.
func (n *naming) adviceOnDots(topic string) string {
	const advice = "; each dot in the topic starts a new part, so rename the topic with the transform RegexRouter"
	switch {
	case n.topicDots != dotsSeparate || n.mapping != nil || !strings.Contains(topic, "."):
		return ""
	case n.canNormalize:
		return advice + ", or set table.name.normalize=true"
	}
	return advice
}

// misnamed turns the error of a name that can't exist into the config's.
func misnamed(err error, key string, name any, advice string) error {
	if cause, ok := errors.AsType[db.Misnamed](err); ok {
		return connect.ConfigError(key, "there can be no table %v: %v%s", name, cause, advice)
	}
	return err
}
