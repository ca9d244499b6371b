package config

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sinkworker/sinkworker/connect"
)

// Kind is what a [File] configures.
type Kind uint8

// Only a Kubernetes resource says that it is a worker, a source or something else.
const (
	Unsaid Kind = iota
	Sink
	Source
	Worker
	Other
)

// resource reads a Kubernetes resource of any kind.
func (r *treeReader) resource(kind, version string, fields []field, depth int) {
	switch items, isList := lookup(fields, "items"); {
	case kind == "KafkaConnector":
		r.addConnector(r.strimziConnector(fields))
	case kind == "Connector" && strings.HasPrefix(version, "platform.confluent.io/"):
		r.addConnector(r.confluentConnector(fields))
	case kind == "KafkaConnect":
		r.files = append(r.files, r.strimziWorker(r.section(fields, "spec")))
	case isList && items.value.Kind == yaml.SequenceNode: // as kubectl prints them
		for _, item := range items.value.Content {
			r.document(dealias(item), depth+1)
		}
	case strings.Contains(version, "strimzi") && r.hasClass(fields):
		r.fail(fields[0].key, "kind: %.80q has a connector's class; did you mean KafkaConnector?", kind)
	case strings.HasPrefix(version, "platform.confluent.io/") && r.hasClass(fields):
		r.fail(fields[0].key, "kind: %.80q has a connector's class; did you mean Connector?", kind)
	default:
		other := newFile(r.path)
		other.Kind, r.files = Other, append(r.files, other)
	}
}

func (r *treeReader) hasClass(fields []field) bool {
	_, found := lookup(r.section(fields, "spec"), "class")
	return found
}

func (r *treeReader) addConnector(file *File) {
	if file.Kind = Sink; connect.IsSource(strings.TrimSpace(file.Props["connector.class"])) {
		file.Kind = Source
	}
	r.files = append(r.files, file)
}

func (r *treeReader) strimziConnector(fields []field) *File {
	spec := r.section(fields, "spec")
	file := r.flatten(r.section(spec, "config"))
	r.lift(file, "name", r.section(fields, "metadata"), "name")
	r.lift(file, "connector.class", spec, "class")
	r.lift(file, "tasks.max", spec, "tasksMax")
	if state, ok := lookup(spec, "state"); ok {
		file.InitialState = r.state(state)
	} else if _, ok := isTrue(spec, "pause"); ok {
		file.InitialState = "PAUSED"
	}
	if enabled, ok := isTrue(r.section(spec, "autoRestart"), "enabled"); ok {
		file.Lines["spec.autoRestart"] = enabled.key.Line
		file.warn("spec.autoRestart", "it has no effect here: an outage is retried without end, and a failed task waits to be restarted")
	}
	return file
}

func (r *treeReader) confluentConnector(fields []field) *File {
	spec, metadata := r.section(fields, "spec"), r.section(fields, "metadata")
	file := r.flatten(r.section(spec, "configs"))
	r.lift(file, "name", metadata, "name")
	r.lift(file, "name", spec, "name")
	r.lift(file, "connector.class", spec, "class")
	r.lift(file, "tasks.max", spec, "taskMax")
	if _, ok := isTrue(r.section(metadata, "annotations"), "platform.confluent.io/pause-connector"); ok {
		file.InitialState = "PAUSED"
	}
	return file
}

var (
	strimziWorkerKeys = map[string]string{
		"bootstrapServers": "bootstrap.servers", "groupId": "group.id", "configStorageTopic": "config.storage.topic",
		"statusStorageTopic": "status.storage.topic", "offsetStorageTopic": "offset.storage.topic",
	}
	strimziWaysOut = map[string]string{
		"tls":                   "mount the certificates, and set security.protocol and ssl.truststore.location, as in CONNECT_SECURITY_PROTOCOL",
		"authentication":        "mount the secret, and set security.protocol with sasl.mechanism and sasl.jaas.config, or with ssl.keystore.location",
		"build":                 "Java plugins do not load, and `sinkworker plugins` lists the built-in classes",
		"plugins":               "Java plugins do not load, and `sinkworker plugins` lists the built-in classes",
		"externalConfiguration": "mount its volumes and set its variables in the worker's own pod",
		"logging":               "set log.level",
		"metricsConfig":         "the worker serves /metrics",
		"rack":                  "set consumer.client.rack",
	}
)

func (r *treeReader) strimziWorker(spec []field) *File {
	file := r.flatten(r.section(spec, "config"))
	file.Kind = Worker
	for _, key := range []string{"key.converter", "value.converter"} {
		if _, set := file.Props[key]; !set { // the operator's default, and not ours
			file.Props[key] = "org.apache.kafka.connect.json.JsonConverter"
		}
	}
	for _, f := range spec {
		name := f.key.Value
		if key, carried := strimziWorkerKeys[name]; carried {
			r.lift(file, key, spec, name)
		} else if name != "config" && name != "version" {
			wayOut, known := strimziWaysOut[name]
			if !known {
				wayOut = "it belongs in the manifest that runs the worker"
			}
			file.Lines["spec."+name] = f.key.Line
			file.warn("spec."+name, "it is not carried over: %s", wayOut)
		}
	}
	return file
}

func isTrue(fields []field, name string) (field, bool) {
	f, ok := lookup(fields, name)
	return f, ok && strings.EqualFold(f.value.Value, "true")
}
