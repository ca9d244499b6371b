package searchserver

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// Try makes a request with a JSON body, which may be empty. A status other than 2xx is an error.
func (s *Server) Try(method, path, body string) ([]byte, error) {
	request, err := http.NewRequest(method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if s.secure {
		request.SetBasicAuth(User, Password)
	}
	response, err := s.Client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return reply, err
}

// Call is Try for when it must work. It decodes the reply into out, unless that is nil.
func (s *Server) Call(t harness.T, method, path, body string, out any) {
	t.Helper()
	reply, err := s.Try(method, path, body)
	harness.Check(t, err)
	if out != nil {
		harness.Check(t, json.Unmarshal(reply, out))
	}
}

// Document is one hit of a search.
type Document struct {
	Index   string          `json:"_index"`
	ID      string          `json:"_id"`
	Version int64           `json:"_version"`
	Routing string          `json:"_routing"`
	Source  json.RawMessage `json:"_source"`
}

// Documents returns all that was written to the indexes, which may be named by a pattern and need not exist.
func (s *Server) Documents(t harness.T, indexes string) (all []Document) {
	t.Helper()
	Scan(t, s, indexes, `"version":true`, func(d Document) { all = append(all, d) })
	return all
}

// Scan visits what [Server.Documents] returns, a page at a time. Asks are the members of the search that shape a hit.
func Scan[Hit any](t harness.T, s *Server, indexes, asks string, visit func(Hit)) {
	t.Helper()
	const pageSize = 10000
	s.Call(t, http.MethodPost, "/"+indexes+"/_refresh?ignore_unavailable=true", "", nil)
	path := "/" + indexes + "/_search?ignore_unavailable=true&allow_partial_search_results=false&scroll=1m"
	body := fmt.Sprintf(`{"size":%d,%s,"sort":"_doc"}`, pageSize, asks)
	for {
		var page struct {
			Scroll string `json:"_scroll_id"`
			Hits   struct{ Hits []Hit }
		}
		s.Call(t, http.MethodPost, path, body, &page)
		for _, hit := range page.Hits.Hits {
			visit(hit)
		}
		if len(page.Hits.Hits) < pageSize {
			_, _ = s.Try(http.MethodDelete, "/_search/scroll", fmt.Sprintf(`{"scroll_id":%q}`, page.Scroll)) // or it expires
			return
		}
		path, body = "/_search/scroll", fmt.Sprintf(`{"scroll":"1m","scroll_id":%q}`, page.Scroll)
	}
}

// Numbers returns the number of each [harness.Numbered] document in the indexes, for [harness.AuditNumbers].
func (s *Server) Numbers(t harness.T, indexes string) []int64 {
	t.Helper()
	var numbers []int64
	for _, document := range s.Documents(t, indexes) {
		record := harness.Numbered{N: -1}
		harness.Check(t, json.Unmarshal(document.Source, &record))
		numbers = append(numbers, record.N)
	}
	return numbers
}
