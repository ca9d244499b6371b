package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

const (
	defaultURL        = "http://localhost:8083"
	callTimeout       = 90 * time.Second // longer than the worker's own limit
	completionTimeout = 2 * time.Second
	maxAnswerBytes    = 256 << 20
)

// remote is the REST API of a running worker, as a command's flags name it.
type remote struct {
	app               *app
	url, user         string
	caCert, cert, key string
	json              bool
}

// newRemote gives cmd the flags that reach a worker, and completes its first
// argument with the connectors' names.
func (a *app) newRemote(cmd *cobra.Command) *remote {
	r, flags := &remote{app: a}, cmd.Flags()
	flags.StringVar(&r.url, "url", "", "any worker's REST API (SINKWORKER_URL, or "+defaultURL+")")
	flags.StringVar(&r.user, "user", "", "for basic authentication, as `NAME[:PASSWORD]` (SINKWORKER_USER, SINKWORKER_PASSWORD)")
	flags.StringVar(&r.caCert, "cacert", "", "a PEM `FILE` of the authorities to trust (SINKWORKER_CACERT)")
	flags.StringVar(&r.cert, "cert", "", "a PEM `FILE` with a client certificate (SINKWORKER_CERT)")
	flags.StringVar(&r.key, "key", "", "a PEM `FILE` with its key, if that is apart (SINKWORKER_KEY)")
	flags.BoolVar(&r.json, "json", false, "print JSON")
	cmd.ValidArgsFunction = r.completeConnector
	return r
}

// setting returns a flag's value, or else the variable's.
func (r *remote) setting(flag, variable string) string {
	for _, pair := range slices.Backward(r.app.environ) {
		if value, found := strings.CutPrefix(pair, "SINKWORKER_"+variable+"="); found {
			return cmp.Or(flag, value)
		}
	}
	return flag
}

func connectorPath(name, route string) string {
	return "/connectors/" + url.PathEscape(name) + "/" + route
}

// call decodes the answer to a request that has no body. No error shows the login.
func (r *remote) call(ctx context.Context, method, path string, query url.Values, into any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := r.send(ctx, method, path, query)
	if err != nil {
		return err
	}
	defer func() { _ = answer.Body.Close() }()
	if err := json.NewDecoder(io.LimitReader(answer.Body, maxAnswerBytes)).Decode(into); err != nil {
		return fmt.Errorf("the answer of %s is not a sinkworker's, so check --url: %w", answer.Request.URL.Host, err)
	}
	return nil
}

// send returns an answer only if it is a success.
func (r *remote) send(ctx context.Context, method, path string, query url.Values) (*http.Response, error) {
	base, login, err := r.address()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, base+path, nil)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = query.Encode()
	if login != nil {
		password, _ := login.Password()
		request.SetBasicAuth(login.Username(), password)
	}
	settings, err := r.tlsConfig()
	if err != nil {
		return nil, err
	}
	// A bare transport follows no redirect, so the login goes nowhere else.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: settings, DisableKeepAlives: true}
	answer, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from %s: %w; %s", base, err, adviceFor(err))
	}
	if answer.StatusCode < http.StatusMultipleChoices {
		return answer, nil
	}
	defer func() { _ = answer.Body.Close() }()
	return nil, refusalIn(answer, base)
}

func (r *remote) address() (base string, login *url.Userinfo, err error) {
	address := cmp.Or(strings.TrimSpace(r.setting(r.url, "URL")), defaultURL)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", nil, usageError{errors.New("the worker's URL must be like http://worker:8083 or https://user:password@worker:8443")}
	}
	login, parsed.User, parsed.RawQuery, parsed.Fragment = parsed.User, nil, "", ""
	if user := r.setting(r.user, "USER"); r.user != "" || login == nil && user != "" {
		name, password, _ := strings.Cut(user, ":")
		login = url.UserPassword(name, r.setting(password, "PASSWORD"))
	}
	return strings.TrimRight(parsed.String(), "/"), login, nil
}

func (r *remote) tlsConfig() (*tls.Config, error) {
	settings := &tls.Config{}
	if path := r.setting(r.caCert, "CACERT"); path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("--cacert: %w", err)
		}
		if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("--cacert: %s holds no PEM certificate", path)
		}
	}
	if path := r.setting(r.cert, "CERT"); path != "" {
		pair, err := tls.LoadX509KeyPair(path, cmp.Or(r.setting(r.key, "KEY"), path))
		if err != nil {
			return nil, fmt.Errorf("--cert and --key: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}

func adviceFor(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case untrusted:
		return "use a name on its certificate, and give its authority with --cacert"
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return "if it has stopped, a change is made whole or not at all, and 'sinkworker status' shows which"
	case notTLS:
		return "try http://"
	case strings.Contains(err.Error(), "remote error: tls"):
		return "give a client certificate that it trusts, with --cert and --key"
	default:
		return "check that the worker runs, or name another with --url or SINKWORKER_URL"
	}
}

func refusalIn(answer *http.Response, base string) error {
	var refusal struct{ Message string }
	body, _ := io.ReadAll(io.LimitReader(answer.Body, 1<<20)) // the status says enough
	switch {
	case answer.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%s needs authentication (401): give --user NAME and set SINKWORKER_PASSWORD", base)
	case json.Unmarshal(body, &refusal) != nil || refusal.Message == "":
		return fmt.Errorf("%s answers %s %.200q: check --url", base, answer.Status, body)
	case answer.StatusCode == http.StatusNotFound && strings.HasPrefix(refusal.Message, "HTTP 404"):
		return fmt.Errorf("%s does not know this command: check --url, and that the worker is of this release", base)
	case answer.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s; 'sinkworker status' lists the connectors", printable(refusal.Message))
	default:
		return errors.New(printable(refusal.Message))
	}
}

func (r *remote) completeConnector(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	var names []string
	if len(args) == 0 {
		_ = r.call(ctx, http.MethodGet, "/connectors", nil, &names) // a shell has nowhere to show it
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
}
