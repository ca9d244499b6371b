package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"strings"
)

const scramIterations = 4096 // Kafka's default

var errMalformedScram = errors.New("malformed SCRAM message")

// scramExchange implements RFC 5802 as Kafka does: without channel binding or
// SASLprep. It is our own because librdkafka before 2.6.1 repeats its nonce in
// the final message, which Kafka accepts and Go's SCRAM libraries refuse.
type scramExchange struct {
	users     *Users
	mechanism Mechanism
	hash      func() hash.Hash
	next      func(message string) (reply string, done bool, err error) // nil once over

	user       string
	header     string // the GS2 header, which the final message must repeat
	nonce      string
	transcript string // the first two messages, which both sides sign
}

func newScramExchange(users *Users, m Mechanism) *scramExchange {
	e := &scramExchange{users: users, mechanism: m, hash: sha256.New}
	if m == ScramSHA512 {
		e.hash = sha512.New
	}
	e.next = e.first
	return e
}

func (e *scramExchange) Identity() string { return e.user }

func (e *scramExchange) Step(message []byte) ([]byte, bool, error) {
	step := e.next
	if step == nil {
		return nil, false, errExchangeOver
	}
	e.next = nil
	reply, done, err := step(string(message))
	return []byte(reply), done, err
}

// first answers "n,[a=ID],n=USER,r=NONCE[,extensions]".
func (e *scramExchange) first(message string) (string, bool, error) {
	fields := strings.SplitN(message, ",", 5)
	if len(fields) < 4 || fields[0] != "n" && fields[0] != "y" {
		return "", false, errMalformedScram
	}
	escapedUser, hasUser := strings.CutPrefix(fields[2], "n=")
	clientNonce, hasNonce := strings.CutPrefix(fields[3], "r=")
	if !hasUser || !hasNonce || clientNonce == "" {
		return "", false, errMalformedScram
	}
	e.user = strings.NewReplacer("=2C", ",", "=3D", "=").Replace(escapedUser)
	if fields[1] != "" && fields[1] != "a="+escapedUser {
		return "", false, errImpersonation
	}

	e.header = fields[0] + "," + fields[1] + ","
	e.nonce = clientNonce + rand.Text()
	reply := fmt.Sprintf("r=%s,s=%s,i=%d", e.nonce, base64.StdEncoding.EncodeToString(e.salt(e.user)), scramIterations)
	e.transcript = message[len(e.header):] + "," + reply
	e.next = e.final
	return reply, false, nil
}

// final answers "c=HEADER,r=NONCE[,extensions],p=PROOF".
func (e *scramExchange) final(message string) (string, bool, error) {
	signed, encodedProof, _ := strings.Cut(message, ",p=")
	proof, err := base64.StdEncoding.DecodeString(encodedProof)
	fields := strings.SplitN(signed, ",", 3)
	if err != nil || len(proof) != e.hash().Size() || len(fields) < 2 ||
		fields[0] != "c="+base64.StdEncoding.EncodeToString([]byte(e.header)) ||
		!strings.HasPrefix(fields[1], "r=") || !strings.HasSuffix(fields[1], e.nonce) {
		return "", false, errMalformedScram
	}
	all, err := e.allKeys()
	if err != nil {
		return "", false, err
	}

	keys, known := all[e.user]
	transcript := e.transcript + "," + signed
	subtle.XORBytes(proof, proof, e.sign(keys.stored, transcript)) // leaves the client's key
	if !hmac.Equal(e.digest(proof), keys.stored) || !known {
		return "", false, ErrBadCredentials
	}
	return "v=" + base64.StdEncoding.EncodeToString(e.sign(keys.server, transcript)), true, nil
}

type scramKeys struct{ stored, server []byte }

// allKeys derives every user's keys at the mechanism's first login. Deriving
// only the keys that are asked for would make known users measurably slower.
func (e *scramExchange) allKeys() (map[string]scramKeys, error) {
	u := e.users
	u.mu.Lock()
	defer u.mu.Unlock()
	if all, ok := u.scramKeys[e.mechanism]; ok {
		return all, nil
	}
	all := make(map[string]scramKeys, len(u.passwords))
	for user, password := range u.passwords {
		salted, err := pbkdf2.Key(e.hash, password, e.salt(user), scramIterations, e.hash().Size())
		if err != nil {
			return nil, fmt.Errorf("derive SCRAM keys: %w", err)
		}
		all[user] = scramKeys{stored: e.digest(e.sign(salted, "Client Key")), server: e.sign(salted, "Server Key")}
	}
	u.scramKeys[e.mechanism] = all
	return all, nil
}

func (e *scramExchange) salt(user string) []byte { return e.sign(e.users.saltKey, user)[:24] }

func (e *scramExchange) sign(key []byte, text string) []byte {
	mac := hmac.New(e.hash, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func (e *scramExchange) digest(data []byte) []byte {
	h := e.hash()
	h.Write(data)
	return h.Sum(nil)
}
