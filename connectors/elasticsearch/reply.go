package elasticsearch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
)

const (
	indexNotFound = "index_not_found_exception"
	notOurServer  = "the reply is not what Elasticsearch or OpenSearch would send; check " + urlKey

	// bulkPath leaves out of the reply all that is not judged, which is most of it.
	bulkPath = "/_bulk?filter_path=error,items.*.status,items.*.error,items.*.failure_store&timeout=%dms"
)

// cause is an error as the server reports it.
type cause struct {
	Type     string `json:"type"`
	Reason   string `json:"reason"`
	CausedBy *cause `json:"caused_by"`
	Index    string `json:"index"`
	Shard    any    `json:"shard"`

	// Credentials says why an API key was refused, which Reason does not. It is a string or a list of them.
	Credentials any `json:"additional_unsuccessful_credentials"`
}

// causeOf returns the error of a whole request. It is empty if something else, such as a proxy, answered.
func causeOf(reply *httpclient.Reply) cause {
	var body struct{ Error cause }
	_ = json.Unmarshal(reply.Body, &body)
	return body.Error
}

// fieldInReason finds the field that an error is about.
var fieldInReason = regexp.MustCompile(`^(?:\[\d+:\d+\] )?(failed to parse field \[[^\]]{1,200}\] of type \[\w+\])`)

// String quotes each reason, unless it is known to be about the cluster: others may hold the document or its ID.
func (c cause) String() string {
	var parts []string
	for at := &c; at != nil && at.Type != "" && len(parts) < 3; at = at.CausedBy {
		reason, _, _ := strings.Cut(at.Reason, "\n")
		reason = cut(reason, 500)
		if field := fieldInReason.FindStringSubmatch(reason); field != nil {
			reason = field[1] + connect.Quote("%s", reason[len(field[0]):])
		} else if !c.blamesCluster() {
			reason = connect.Quote("%s", reason)
		}
		parts = append(parts, at.Type+": "+reason)
	}
	if c.Credentials != nil {
		parts = append(parts, cut(fmt.Sprint(c.Credentials), 500))
	}
	return strings.Join(parts, ": ")
}

// blamesCluster knows the errors that every document would get until someone mends the cluster.
func (c cause) blamesCluster() bool {
	switch c.Type {
	case "", indexNotFound, "index_closed_exception", "cluster_block_exception", "validation_exception", "illegal_state_exception",
		"security_exception", "media_type_header_exception", "circuit_breaking_exception":
		return true
	case "illegal_argument_exception":
		return containsAny(c.Reason, "pipeline with id", "no write index", "has more than one index", "maximum shards open",
			"maximum normal shards open", "explicit index in bulk", "unrecognized parameter", "Action/metadata line",
			"umber of documents in the", "only write ops with an op_type of create")
	case "action_request_validation_exception":
		return strings.Contains(c.Reason, "type is missing") // Elasticsearch 6
	}
	return false
}

// blamesRecord knows the errors that come from a document.
func (c cause) blamesRecord() bool {
	return !c.blamesCluster() && containsAny(c.Type, "pars", "mapp", "x_content", "illegal_argument", "request_validation",
		"number_format", "timestamp", "routing_missing", "invalid_index_name", "script")
}

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func streamMismatch(c cause) error {
	return connect.ConfigError(streamTypeKey, "the server takes the index for a data stream: set the data.stream keys, or route the topic to another name (%s)", c)
}

// heldVersion returns the version that a conflict says the server holds.
func (c cause) heldVersion() (int64, bool) {
	const marker = "current version ["
	at := strings.LastIndex(c.Reason, marker) // the ID comes before it, and could hold anything
	if at < 0 {
		return 0, false
	}
	digits, _, _ := strings.Cut(c.Reason[at+len(marker):], "]")
	version, err := strconv.ParseInt(digits, 10, 64)
	return version, err == nil
}

// result is the server's answer for one action.
type result struct {
	Status int   `json:"status"`
	Error  cause `json:"error"`

	FailureStore string `json:"failure_store"`
}

// parseResults returns false unless the body answers for each of count actions.
func parseResults(body []byte, count int) ([]result, bool) {
	var reply struct {
		Items []struct{ Index, Create, Update, Delete *result }
	}
	if json.Unmarshal(body, &reply) != nil || len(reply.Items) != count {
		return nil, false
	}
	results := make([]result, count)
	for i, item := range reply.Items {
		r := cmp.Or(item.Index, item.Create, item.Update, item.Delete)
		if r == nil {
			return nil, false
		}
		results[i] = *r
	}
	return results, true
}

// verdict is what a result means for its record.
type verdict int

const (
	outage verdict = iota
	done
	superseded // the server holds this version or a later one
	malformed
	busy    // it may work in a moment
	noIndex // the server does not create indexes by itself
	isStream
	noDocument // for an update that may not make one
	unknown    // the record's fault if it follows the record while others pass, and else an outage
)

func judge(operation string, r *result) verdict {
	switch {
	case r.Status/100 == 2:
		return done
	case r.Status == http.StatusNotFound && operation == "delete" && (r.Error.Type == "" || r.Error.Type == indexNotFound):
		return done
	case r.Status == http.StatusNotFound && r.Error.Type == indexNotFound:
		return noIndex
	case r.Status == http.StatusNotFound && r.Error.Type == "document_missing_exception":
		return noDocument
	case r.Status == http.StatusConflict && r.Error.Type == "version_conflict_engine_exception":
		if operation == "update" {
			return busy // others keep changing the document
		}
		return superseded
	case r.Status == http.StatusTooManyRequests && r.Error.Type != "cluster_block_exception":
		return busy
	case r.Status == http.StatusBadRequest && strings.HasPrefix(r.Error.Reason, "only write ops with an op_type of create"):
		return isStream
	case r.Status == http.StatusBadRequest && r.Error.blamesRecord(), r.Error.Type == "fail_processor_exception":
		return malformed
	case r.Error.blamesCluster():
		return outage
	case r.Status == http.StatusBadRequest, r.Status == http.StatusInternalServerError && r.Error.Shard == nil:
		return unknown
	}
	return outage
}
