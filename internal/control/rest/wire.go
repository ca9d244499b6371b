package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/control/cluster"
	"github.com/sinkworker/sinkworker/worker"
)

// apiError is a refusal, in the shape that Connect gives it.
type apiError struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (e *apiError) Error() string { return e.Message }

func errorf(code int, format string, args ...any) error {
	return &apiError{code, fmt.Sprintf(format, args...)}
}

var errTooLarge = errorf(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d bytes", maxBodyBytes)

func writeError(w http.ResponseWriter, err error) {
	answer := &apiError{http.StatusInternalServerError, err.Error()}
	_, isOutage := errors.AsType[*connect.OutageError](err)
	problems, isInvalid := errors.AsType[connect.Problems](err)
	switch {
	case errors.As(err, &answer):
	case isInvalid:
		answer = &apiError{http.StatusBadRequest, describeInvalid(problems)}
	case errors.Is(err, cluster.ErrNotFound):
		answer.Code = http.StatusNotFound
	case errors.Is(err, cluster.ErrExists), errors.Is(err, cluster.ErrStillActive):
		answer.Code = http.StatusConflict
	case errors.Is(err, cluster.ErrNotStopped), errors.Is(err, worker.ErrNoSuchOffset), errors.Is(err, worker.ErrNoDeadLetters),
		errors.As(err, new(cluster.RefusedError)):
		answer.Code = http.StatusBadRequest
	case isOutage, errors.Is(err, context.DeadlineExceeded):
		answer.Code = http.StatusServiceUnavailable
	}
	writeJSON(w, answer.Code, answer)
}

func describeInvalid(problems connect.Problems) string {
	lines := []string{fmt.Sprintf("Connector configuration is invalid and contains the following %d error(s):", len(problems))}
	for _, p := range problems {
		lines = append(lines, p.Error())
	}
	return strings.Join(lines, "\n")
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	if body == nil {
		w.WriteHeader(status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false) // a URL's & should read back as it was sent
	_ = encoder.Encode(body)     // the client has gone
}

func readJSON(r *http.Request, into any) error {
	body, err := io.ReadAll(transform.NewReader(r.Body, unicode.BOMOverride(transform.Nop)))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return errTooLarge
	} else if err != nil {
		return errorf(http.StatusBadRequest, "cannot read the body: %v", err)
	}
	err = json.Unmarshal(body, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return errorf(http.StatusBadRequest, "the body is not JSON: %v, at byte %d", err, syntax.Offset)
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return errorf(http.StatusBadRequest, "the body has a JSON %s where it should not, at byte %d %s", mistyped.Value, mistyped.Offset, mistyped.Field)
	}
	if _, ours := errors.AsType[*apiError](err); err != nil && !ours {
		return errorf(http.StatusBadRequest, "%.200s", err)
	}
	return err
}

// properties is a config as a client sends it. A number or a boolean keeps its
// text, and null is nil.
type properties map[string]*string

func (p *properties) UnmarshalJSON(text []byte) error {
	var raw map[string]json.RawMessage
	if json.Unmarshal(text, &raw) != nil || raw == nil {
		return errorf(http.StatusBadRequest, "a config is a JSON object of keys and values")
	}
	*p = make(properties, len(raw))
	for key, value := range raw {
		var literal *string
		switch value[0] {
		case '{', '[':
			return errorf(http.StatusBadRequest, "%.200s: a config's value is a string, a number or a boolean", key)
		case '"', 'n':
			if err := json.Unmarshal(value, &literal); err != nil {
				return err
			}
		default:
			literal = new(string(value))
		}
		(*p)[key] = literal
	}
	return nil
}

// config refuses a null, as Connect does.
func (p properties) config() (map[string]string, error) {
	config := make(map[string]string, len(p))
	for key, value := range p {
		if value == nil {
			return nil, connect.Problems{{Key: key, Message: "null is no value: leave the key out"}}
		}
		config[key] = *value
	}
	return config, nil
}

// appliedTo sets the keys in config, and removes those that are null.
func (p properties) appliedTo(config map[string]string) map[string]string {
	for key, value := range p {
		if delete(config, key); value != nil {
			config[key] = *value
		}
	}
	return config
}

// named returns the config of the connector with that name.
func (p properties) named(name string) (map[string]string, error) {
	config, err := p.config()
	if err != nil {
		return nil, err
	}
	if own, isSet := config["name"]; isSet && strings.TrimSpace(own) != name {
		return nil, errorf(http.StatusBadRequest, "the config's name, %.200q, is not the connector's, %.200q", own, name)
	}
	if name != strings.TrimSpace(name) || name == "." || name == ".." {
		return nil, errorf(http.StatusBadRequest, "a connector's name has no space at either end, and is not . or ..")
	}
	config["name"] = name
	return config, nil
}
