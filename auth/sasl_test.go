package auth_test

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"github.com/xdg-go/scram"
	"pgregory.net/rapid"

	"github.com/sinkworker/sinkworker/auth"
)

var mechanisms = []auth.Mechanism{auth.Plain, auth.ScramSHA256, auth.ScramSHA512}

// login runs an independent client against a new exchange.
func login(users *auth.Users, m auth.Mechanism, actAs, user, password string) (identity string, err error) {
	server, err := users.NewExchange(m)
	if err != nil {
		return "", err
	}
	next := func(string) (string, error) { return actAs + "\x00" + user + "\x00" + password, nil }
	if m != auth.Plain {
		hash := map[auth.Mechanism]scram.HashGeneratorFcn{auth.ScramSHA256: scram.SHA256, auth.ScramSHA512: scram.SHA512}[m]
		client, err := hash.NewClientUnprepped(user, password, actAs)
		if err != nil {
			return "", err
		}
		next = client.NewConversation().Step
	}
	var reply []byte
	for done := false; ; {
		message, err := next(string(reply)) // the last call checks the server's signature
		if done || err != nil {
			return server.Identity(), err
		}
		if reply, done, err = server.Step([]byte(message)); err != nil {
			return server.Identity(), err
		}
	}
}

func TestLogin(t *testing.T) {
	users := auth.NewUsers(map[string]string{"alice": "secret", "a=2C,ü": "pä ss,=", "blank": ""})
	for _, m := range mechanisms {
		for _, c := range []struct {
			actAs, user, password string
			want                  string
		}{
			{"", "alice", "secret", ""},
			{"alice", "alice", "secret", ""},
			{"", "a=2C,ü", "pä ss,=", ""},
			{"", "alice", "secreT", auth.ErrBadCredentials.Error()},
			{"", "alice", "", auth.ErrBadCredentials.Error()},
			{"", "mallory", "", auth.ErrBadCredentials.Error()},
			{"", "mallory", "secret", auth.ErrBadCredentials.Error()},
			{"", "blank", "", auth.ErrBadCredentials.Error()},
			{"admin", "alice", "secret", "the authorization ID differs from the user name"},
		} {
			identity, err := login(users, m, c.actAs, c.user, c.password)
			if identity != c.user || (err == nil) != (c.want == "") || err != nil && err.Error() != c.want {
				t.Errorf("%s %+v: got %q, %v", m, c, identity, err)
			}
		}
	}
	if _, err := users.NewExchange("GSSAPI"); err == nil {
		t.Error("GSSAPI was accepted")
	}
}

func TestCheckAcceptsExactlyThePassword(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("ab\x00")), 0, 2, -1)
	rapid.Check(t, func(t *rapid.T) {
		passwords := rapid.MapOf(text, text).Draw(t, "users")
		name, password := text.Draw(t, "name"), text.Draw(t, "password")
		if got, want := auth.NewUsers(passwords).Check(name, password), password != "" && passwords[name] == password; got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func firstReply(t *testing.T, users *auth.Users, user string) (server auth.Exchange, reply string) {
	t.Helper()
	server, _ = users.NewExchange(auth.ScramSHA256)
	answer, _, err := server.Step([]byte("n,,n=" + user + ",r=abc"))
	if err != nil {
		t.Fatal(err)
	}
	return server, string(answer)
}

// finalMessage proves the password "secret" for alice, with any nonce.
func finalMessage(reply, nonce string) []byte {
	sign := func(key []byte, text string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	salt, _ := base64.StdEncoding.DecodeString(strings.Split(reply, ",")[1][2:])
	salted, _ := pbkdf2.Key(sha256.New, "secret", salt, 4096, sha256.Size)
	key, signed := sign(salted, "Client Key"), "c=biws,r="+nonce
	stored := sha256.Sum256(key)
	subtle.XORBytes(key, key, sign(stored[:], "n=alice,r=abc,"+reply+","+signed))
	return []byte(signed + ",p=" + base64.StdEncoding.EncodeToString(key))
}

func TestScramNonce(t *testing.T) {
	users := auth.NewUsers(map[string]string{"alice": "secret"})
	server, reply := firstReply(t, users, "alice")
	final := finalMessage(reply, "abc"+strings.Split(reply, ",")[0][2:])
	if _, done, err := server.Step(final); !done {
		t.Errorf("librdkafka's repeated nonce: %v", err)
	}
	if _, done, _ := server.Step(final); done {
		t.Error("a finished exchange took another step")
	}
	server, _ = firstReply(t, users, "alice")
	if _, done, _ := server.Step(final); done {
		t.Error("another exchange's proof was accepted")
	}
	server, reply = firstReply(t, users, "alice")
	if _, done, _ := server.Step(finalMessage(reply, "abc")); done {
		t.Error("a proof without the server's nonce was accepted")
	}
}

func TestScramGivesAnUnknownUserAStableSalt(t *testing.T) {
	users := auth.NewUsers(map[string]string{"alice": "secret"})
	salt := func(user string) string {
		_, reply := firstReply(t, users, user)
		return strings.Split(reply, ",")[1]
	}
	known, unknown, again := salt("alice"), salt("bob"), salt("bob")
	if unknown != again || unknown == known || len(unknown) != len(known) {
		t.Errorf("alice has %s; bob has %s, then %s", known, unknown, again)
	}
}

func FuzzExchange(f *testing.F) {
	f.Add([]byte("\x00alice\x00guess"), []byte(""))
	f.Add([]byte("n,a=alice,n=alice,r=abc,x=y"), []byte("c=biws,r=abc,p=AAAA"))
	users := auth.NewUsers(map[string]string{"alice": "a password that no fuzzer guesses"})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		for _, m := range mechanisms {
			server, _ := users.NewExchange(m)
			_, done, firstErr := server.Step(first)
			_, doneLater, err := server.Step(second)
			if done || doneLater || errors.Join(firstErr, err) == nil {
				t.Errorf("%s let %q in", m, server.Identity())
			}
		}
	})
}
