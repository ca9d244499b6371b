package config

import (
	"regexp"
	"strings"
)

const variablePrefix = "CONNECT_"

// readEnvironment returns the keys of the Debezium image's bare variables, and those of CONNECT_* ones.
func readEnvironment(environ []string) (bare, prefixed source) {
	bare = source{map[string]string{}, map[string]string{}}
	prefixed = source{map[string]string{}, map[string]string{}}
	spell := strings.NewReplacer("___", "-", "__", "_", "_", ".")
	// Kubernetes and Docker links set these for any service whose name starts with "connect".
	serviceLink := regexp.MustCompile(`^\w+_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)\w*)=|^\w+_PORT=(tcp|udp|sctp)://`)

	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if rest, ok := strings.CutPrefix(name, variablePrefix); ok && rest != "" && !serviceLink.MatchString(variable) {
			key := spell.Replace(strings.ToLower(rest))
			prefixed.props[key], prefixed.variables[key] = value, name
		} else if key := debeziumKey(name); key != "" && value != "" && !serviceLink.MatchString(variable) {
			bare.props[key], bare.variables[key] = value, name
		}
	}
	// Names such as GROUP_ID have other uses, so they count only where the brokers are named too.
	if bare.props["bootstrap.servers"] == "" && prefixed.props["bootstrap.servers"] == "" {
		bare = source{}
	}
	return bare, prefixed
}

func debeziumKey(variable string) string {
	switch variable {
	case "BOOTSTRAP_SERVERS", "GROUP_ID", "CONFIG_STORAGE_TOPIC", "OFFSET_STORAGE_TOPIC", "STATUS_STORAGE_TOPIC",
		"KEY_CONVERTER", "VALUE_CONVERTER", "OFFSET_FLUSH_INTERVAL_MS", "OFFSET_FLUSH_TIMEOUT_MS", "REST_PORT", "REST_HOST_NAME":
		return strings.ReplaceAll(strings.ToLower(variable), "_", ".")
	case "ADVERTISED_HOST_NAME":
		return "rest.advertised.host.name"
	case "ADVERTISED_PORT":
		return "rest.advertised.port"
	case "SHUTDOWN_TIMEOUT":
		return "task.shutdown.graceful.timeout.ms"
	}
	return ""
}
