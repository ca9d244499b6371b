package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
)

// FreePort returns a TCP port that stays free for this run, also while its server is down. It lies below the range
// that outgoing connections take theirs from, and a UDP socket on it tells other runs that it is taken.
func FreePort(t T) int {
	t.Helper()
	for range 1000 {
		port := 20000 + rand.IntN(12000)
		address := fmt.Sprint("127.0.0.1:", port)
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		suite.Cleanup(func() { _ = claim.Close() })
		// Dialling is the probe: a trial listener could live on for a moment in a child that is being forked.
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return port
		}
		_ = conn.Close()
	}
	t.Fatalf("found no free port")
	return 0
}

// FreeAddress returns 127.0.0.1 with a [FreePort].
func FreeAddress(t T) string { return fmt.Sprint("127.0.0.1:", FreePort(t)) }

// HTTP makes a request and returns the reply's status and body. A body that is not nil is sent as JSON, a string
// as it is.
func HTTP(t T, method, url string, body any) (int, string) {
	t.Helper()
	var payload []byte
	var err error
	if text, ok := body.(string); ok {
		payload = []byte(text)
	} else if body != nil {
		payload, err = json.Marshal(body)
		Check(t, err)
	}
	request, err := http.NewRequest(method, url, bytes.NewReader(payload))
	Check(t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Close = true // servers get restarted
	response, err := (&http.Client{Timeout: Patience}).Do(request)
	Check(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	Check(t, err)
	return response.StatusCode, string(reply)
}
