package httpclient

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/redact"
)

const maxQuoted = 400

// Reply is a server's answer.
type Reply struct {
	Status int
	Body   []byte

	response *http.Response
}

// OK reports whether the status is 2xx.
func (r *Reply) OK() bool { return r.Status/100 == 2 }

// Err returns an error that names the host and the status. It adds detail, which is text from the server, without
// the request's headers, in case the server echoes them.
func (r *Reply) Err(detail string) error {
	request := r.response.Request
	message := strings.TrimSpace(fmt.Sprintf("%s answered HTTP %d %s", request.URL.Host, r.Status, http.StatusText(r.Status)))
	if detail = strings.TrimSpace(detail); detail == "" {
		return errors.New(message)
	}
	sent := []string{request.URL.RawQuery}
	if _, password, ok := request.BasicAuth(); ok {
		sent = append(sent, password)
	}
	for name, values := range request.Header {
		for _, value := range values {
			if !strings.HasPrefix(name, "Content-") && name != "User-Agent" {
				sent = append(sent, value, value[strings.LastIndexByte(value, ' ')+1:]) // "Bearer" may be left out
			}
		}
	}
	detail = strings.Join(strings.Fields(strings.ToValidUTF8(redact.New(sent...).Text(detail), "?")), " ")
	return fmt.Errorf("%s: %s", message, detail)
}

// Refusal is Err with the start of the body, which may echo the record.
func (r *Reply) Refusal() error {
	status, whole := r.Err("").Error(), r.Err(string(r.Body)).Error() // secrets go before the cut, which could split one
	body, hasBody := strings.CutPrefix(whole, status+": ")
	if !hasBody {
		return errors.New(status)
	}
	return fmt.Errorf("%s: %s", status, connect.Quote("%.*s", maxQuoted, body))
}

// Outage is Err as an outage that lasts at least as long as the server asks.
func (r *Reply) Outage(detail string) error {
	return &connect.OutageError{Err: r.Err(detail), RetryAfter: r.RetryAfter()}
}

// RetryAfter returns the wait that the server asks for, or 0.
func (r *Reply) RetryAfter() time.Duration { return RetryAfter(r.response.Header) }

// RetryAfter returns the wait that a reply's header asks for, or 0.
func RetryAfter(header http.Header) time.Duration { return retryAfter(header, time.Now()) }

func retryAfter(header http.Header, now time.Time) time.Duration {
	const longest = 24 * time.Hour
	value := strings.TrimSpace(header.Get("Retry-After"))
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, longest.Seconds()) * float64(time.Second))
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent // the server's clock may differ from ours
	}
	return max(0, min(until.Sub(now), longest))
}
