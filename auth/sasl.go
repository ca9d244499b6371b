package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
)

// A Mechanism is a SASL mechanism, under the name that clients ask for it by.
type Mechanism string

// The mechanisms that [Users.NewExchange] serves.
const (
	Plain       Mechanism = "PLAIN"
	ScramSHA256 Mechanism = "SCRAM-SHA-256"
	ScramSHA512 Mechanism = "SCRAM-SHA-512"
)

// ErrBadCredentials ends an exchange with an unknown user or a wrong password.
// It does not say which, and neither do the exchange's messages.
var ErrBadCredentials = errors.New("invalid user name or password")

var errExchangeOver = errors.New("the SASL exchange is over")

// Users is a fixed set of user names with their passwords. It is safe for
// concurrent use.
type Users struct {
	passwords map[string]string
	saltKey   []byte // makes a stable SCRAM salt for any name, known or not

	mu        sync.Mutex
	scramKeys map[Mechanism]map[string]scramKeys
}

// NewUsers returns the users in passwords, which maps a name to its password.
// A user with an empty password cannot log in.
func NewUsers(passwords map[string]string) *Users {
	passwords = maps.Clone(passwords)
	maps.DeleteFunc(passwords, func(_, password string) bool { return password == "" })
	return &Users{passwords: passwords, saltKey: []byte(rand.Text()), scramKeys: map[Mechanism]map[string]scramKeys{}}
}

// Check reports whether name is a user with this password. The time that it
// takes reveals neither whether the user exists nor how much of the password is right.
func (u *Users) Check(name, password string) bool {
	stored, known := u.passwords[name]
	got, want := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(stored))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && known
}

// An Exchange is the server's side of one SASL login. It is not safe for
// concurrent use.
type Exchange interface {
	// Step takes the client's next message and returns the server's reply.
	// The client is authenticated once done is true. An error ends the exchange;
	// its text holds nothing secret.
	Step(message []byte) (reply []byte, done bool, err error)
	// Identity returns the user name that the client gave, if any. Until Step
	// reports done it is only a claim.
	Identity() string
}

// NewExchange starts a login with the given mechanism.
func (u *Users) NewExchange(m Mechanism) (Exchange, error) {
	switch m {
	case Plain:
		return &plainExchange{users: u}, nil
	case ScramSHA256, ScramSHA512:
		return newScramExchange(u, m), nil
	default:
		return nil, fmt.Errorf("unsupported SASL mechanism %q", m)
	}
}

var errImpersonation = errors.New("the authorization ID differs from the user name")

// plainExchange implements RFC 4616.
type plainExchange struct {
	users *Users
	user  string
	over  bool
}

func (e *plainExchange) Identity() string { return e.user }

func (e *plainExchange) Step(message []byte) ([]byte, bool, error) {
	if e.over {
		return nil, false, errExchangeOver
	}
	e.over = true
	fields := strings.SplitN(string(message), "\x00", 4)
	if len(fields) != 3 {
		return nil, false, errors.New("malformed PLAIN message")
	}
	actAs, user, password := fields[0], fields[1], fields[2]
	e.user = user
	if !e.users.Check(user, password) {
		return nil, false, ErrBadCredentials
	}
	if actAs != "" && actAs != user {
		return nil, false, errImpersonation
	}
	return nil, true, nil
}
