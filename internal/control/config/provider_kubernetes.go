package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount/"

	apiTimeout     = 10 * time.Second
	maxObjectBytes = 4 << 20 // Kubernetes allows 1 MiB of data
)

var objectName = regexp.MustCompile(`^(?:([a-z0-9][a-z0-9-]*)/)?([a-z0-9][a-z0-9.-]*)$`)

// newKubernetesProvider serves ${alias:namespace/name:key} from "secrets" or "configmaps".
// A key with wildcards stands for all that it matches, joined by the separator.
func newKubernetesProvider(resource, separator string, offline bool) opener {
	return func(object string) (values, error) {
		parts := objectName.FindStringSubmatch(object)
		if parts == nil {
			return nil, errors.New("write it as ${alias:namespace/name:key} or ${alias:name:key}")
		}
		if offline {
			return nil, absentError{errors.New("Kubernetes is not asked")} //nolint:staticcheck // a proper name
		}
		data, err := getObject(resource, cmp.Or(parts[1], ownNamespace()), parts[2])
		return func(pattern string) (string, error) {
			var found []string
			for _, key := range slices.Sorted(maps.Keys(data)) {
				if matches, _ := path.Match(pattern, key); matches {
					found = append(found, data[key])
				}
			}
			if found == nil {
				return "", errors.New("it has no such key")
			}
			return strings.Join(found, separator), nil
		}, err
	}
}

func ownNamespace() string {
	mounted, _ := os.ReadFile(serviceAccount + "namespace")
	return cmp.Or(os.Getenv("KUBERNETES_NAMESPACE"), strings.TrimSpace(string(mounted)), "default")
}

// getObject reads the pod's token each time, since Kubernetes replaces it. The
// variables that override the pod's own account are those of Strimzi's client.
func getObject(resource, namespace, name string) (map[string]string, error) {
	server := os.Getenv("KUBERNETES_MASTER")
	if host := os.Getenv("KUBERNETES_SERVICE_HOST"); server == "" && host != "" {
		server = "https://" + net.JoinHostPort(host, cmp.Or(os.Getenv("KUBERNETES_SERVICE_PORT"), "443"))
	}
	if server == "" {
		return nil, errors.New("the worker is not in a Kubernetes pod, and KUBERNETES_MASTER is not set")
	}
	request, err := http.NewRequest(http.MethodGet, strings.TrimSuffix(server, "/")+path.Join("/api/v1/namespaces", namespace, resource, name), nil)
	if err != nil {
		return nil, err
	}
	mounted, _ := os.ReadFile(cmp.Or(os.Getenv("KUBERNETES_AUTH_SERVICEACCOUNT_TOKEN"), serviceAccount+"token")) // without one, the server says 401
	if token := cmp.Or(os.Getenv("KUBERNETES_AUTH_TOKEN"), strings.TrimSpace(string(mounted))); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	trust := &tls.Config{}
	if authorities, err := os.ReadFile(cmp.Or(os.Getenv("KUBERNETES_CERTS_CA_FILE"), serviceAccount+"ca.crt")); err == nil {
		trust.RootCAs = x509.NewCertPool()
		trust.RootCAs.AppendCertsFromPEM(authorities)
	}
	client := http.Client{Timeout: apiTimeout, Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
	reply, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the Kubernetes API answers %s: check that %s/%s exists, and that the pod's service account may get %s", reply.Status, namespace, name, resource)
	}

	var object struct{ Data map[string]string }
	if err := json.NewDecoder(io.LimitReader(reply.Body, maxObjectBytes)).Decode(&object); err != nil {
		return nil, fmt.Errorf("the Kubernetes API's answer is not JSON of up to %d MiB", maxObjectBytes>>20)
	}
	if resource == "secrets" {
		for key, encoded := range object.Data {
			value, err := base64.StdEncoding.DecodeString(encoded)
			if err != nil {
				return nil, fmt.Errorf("its key %.200q is not in base64", key)
			}
			object.Data[key] = string(value)
		}
	}
	return object.Data, nil
}
