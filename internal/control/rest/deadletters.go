package rest

import (
	"encoding/json"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sinkworker/sinkworker/worker"
)

const replayLineInterval = 500 * time.Millisecond

func (a *api) deadLetters(r *http.Request) (int, any, error) {
	sum, err := a.Node.DeadLetters(r.Context(), r.PathValue("name"))
	return http.StatusOK, sum, err
}

// ReplayLine is one line of the answer to a replay. The last is done, or has an error.
type ReplayLine struct {
	worker.Replayed
	Done  bool   `json:"done"`
	Error string `json:"error,omitempty"`
}

// replay may take hours, so it answers with lines of progress, and ends early if its client leaves.
func (a *api) replay(w http.ResponseWriter, r *http.Request) {
	if !a.awaitStart(r.Context()) {
		writeError(w, errStarting)
		return
	}
	a.Node.Refresh(r.Context())
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Time{}) // it would cancel the request's context

	var latest atomic.Pointer[worker.Replayed]
	latest.Store(new(worker.Replayed))
	ended := make(chan error, 1)
	go func() {
		replayed, err := a.Node.Replay(r.Context(), r.PathValue("name"), flag(r, "force", false), func(now worker.Replayed) { latest.Store(&now) })
		latest.Store(&replayed)
		ended <- err
	}()

	send := func(line ReplayLine) {
		line.Replayed = *latest.Load()
		w.Header().Set("Content-Type", "application/x-ndjson")
		_ = connection.SetWriteDeadline(time.Now().Add(writeTimeout))
		_ = json.NewEncoder(w).Encode(line) // a client that has left cancels the context
		_ = connection.Flush()
	}
	for begun := false; ; begun = true {
		select {
		case <-time.After(replayLineInterval):
			send(ReplayLine{})
		case err := <-ended:
			switch {
			case err == nil:
				send(ReplayLine{Done: true})
			case begun:
				send(ReplayLine{Error: err.Error()})
			default:
				writeError(w, err)
			}
			return
		}
	}
}
