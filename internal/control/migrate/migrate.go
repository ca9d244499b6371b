// Package migrate copies the connectors of a running Kafka Connect into config
// files. It sends only GET requests.
package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	requestTimeout = 30 * time.Second
	maxAnswerBytes = 16 << 20
	maxConnectors  = 10_000
)

// Connector is one connector of the other cluster.
type Connector struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config"`

	// InitialState is PAUSED or STOPPED if the connector is, else empty.
	InitialState string `json:"initial_state,omitempty"`

	IsSink bool `json:"-"`
}

// Fetch returns the connectors at the URL of a REST API, sorted by name. The URL
// may hold a login, which no error shows.
func Fetch(ctx context.Context, address string) ([]Connector, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the URL must be like http://connect:8083 or https://user:password@connect:8443")
	}
	api := api{login: base.User}
	base.User, base.RawQuery, base.Fragment = nil, "", ""
	api.connectors = strings.TrimSuffix(strings.TrimRight(base.String(), "/"), "/connectors") + "/connectors"

	var names []string
	if err := api.get(ctx, "", &names); err != nil {
		return nil, err
	}
	if len(names) > maxConnectors {
		return nil, fmt.Errorf("%s lists %d connectors, and the limit is %d", api.connectors, len(names), maxConnectors)
	}
	slices.Sort(names)
	var connectors []Connector
	for _, name := range names {
		c, err := api.connector(ctx, name)
		if err != nil {
			return nil, err
		}
		connectors = append(connectors, c)
	}
	return connectors, nil
}

type api struct {
	connectors string // a URL
	login      *url.Userinfo
}

var errNotFound = errors.New("404 Not Found")

func (a api) connector(ctx context.Context, name string) (Connector, error) {
	var info struct {
		Config map[string]string `json:"config"`
		Type   string            `json:"type"`
	}
	var status struct {
		Connector struct {
			State string `json:"state"`
		} `json:"connector"`
	}
	path := "/" + url.PathEscape(name)
	if err := a.get(ctx, path, &info); err != nil {
		return Connector{}, err
	}
	// One that has never started has no status.
	if err := a.get(ctx, path+"/status", &status); err != nil && !errors.Is(err, errNotFound) {
		return Connector{}, err
	}

	// Connect says "unknown" when it lacks the plugin.
	subscribes := info.Config["topics"]+info.Config["topics.regex"]+info.Config["topics.pattern"] != ""
	c := Connector{Name: name, Config: info.Config, IsSink: info.Type == "sink" || info.Type != "source" && subscribes}
	if state := status.Connector.State; state == "PAUSED" || state == "STOPPED" {
		c.InitialState = state
	}
	return c, nil
}

func (a api) get(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.connectors+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	if a.login != nil {
		password, _ := a.login.Password()
		request.SetBasicAuth(a.login.Username(), password)
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()

	body, err := io.ReadAll(io.LimitReader(answer.Body, maxAnswerBytes+1))
	switch {
	case err != nil:
	case answer.StatusCode == http.StatusNotFound:
		err = errNotFound
	case answer.StatusCode == http.StatusUnauthorized:
		err = errors.New("401 Unauthorized: put valid credentials in the URL, as in http://user:password@connect:8083")
	case answer.StatusCode != http.StatusOK:
		err = fmt.Errorf("%s: %.300q", answer.Status, body)
	case len(body) > maxAnswerBytes:
		err = fmt.Errorf("the answer is larger than the limit of %d MiB", maxAnswerBytes>>20)
	case json.Unmarshal(body, into) != nil:
		err = errors.New("the answer is not one of Kafka Connect's REST API")
	}
	if err != nil {
		return fmt.Errorf("GET %s: %w", request.URL, err)
	}
	return nil
}
