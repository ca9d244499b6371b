package harness

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// BaselineSink is the class of the least that a Java sink can do; its keys are in test/java/src/BaselineSink.java.
const BaselineSink = "baseline.BaselineSink"

// QuickJVM are flags for a JVM that starts soon and stays small.
var QuickJVM = []string{"-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"}

// StockJVM are the flags of Kafka's own start scripts for Connect.
var StockJVM = []string{"-Xms256M", "-Xmx2G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35", "-XX:MaxInlineLevel=15"}

var classPath = Shared(func(t T) string { return classPathOf(t, ".") })

func classPathOf(t T, folder string) string {
	var log strings.Builder
	cmd := exec.Command(filepath.Join(Root(t), "test", "java", "classpath"), folder)
	cmd.Stderr = &log
	path, err := cmd.Output()
	if err != nil {
		t.Fatalf("fetch the jars: %v\n%s", err, &log)
	}
	return strings.TrimSpace(string(path))
}

// NewJava prepares a JVM with Kafka, Connect and Debezium on its class path. Main is a class, or a .java file's path.
func NewJava(t T, flags []string, main string, args ...string) *Process {
	t.Helper()
	common := []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classPath(t)}
	return NewProcess(t, filepath.Base(main), Program(t, "java"), slices.Concat(common, flags, []string{main}, args)...)
}

// Java runs a class or a .java file to its end and returns its standard output.
func Java(t T, main string, args ...string) string {
	t.Helper()
	p := NewJava(t, QuickJVM, main, args...)
	p.Start()
	return p.Output()
}

// JavaIn is Java for a class in a folder of test/java that has jars of its own.
func JavaIn(t T, folder, main string, args ...string) string {
	t.Helper()
	p := NewJavaIn(t, folder, main, args...)
	p.Start()
	return p.Output()
}

// NewJavaIn prepares what [JavaIn] runs.
func NewJavaIn(t T, folder, main string, args ...string) *Process {
	t.Helper()
	common := []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Duser.timezone=UTC", "-cp", classPathOf(t, folder), main}
	return NewProcess(t, main, Program(t, "java"), slices.Concat(QuickJVM, common, args)...)
}

// Tool runs one of Kafka's tools against this cluster, such as "TopicCommand" or "AclCommand", and returns its output.
func (k *Kafka) Tool(class string, args ...string) string {
	k.t.Helper()
	return Java(k.t, "org.apache.kafka.tools."+class, append([]string{"--bootstrap-server", k.Bootstrap}, args...)...)
}

// NewConnect prepares Java Connect without starting it: distributed if props has a group.id, else standalone.
// Its converters default to sinkworker's: strings for keys, and JSON without schemas for values.
func (k *Kafka) NewConnect(flags []string, props Props, connectors ...Props) *Worker {
	k.t.Helper()
	defaults := Props{
		"bootstrap.servers":        k.Bootstrap,
		"plugin.discovery":         "service_load",
		"offset.flush.interval.ms": "5000",
		"key.converter":            "org.apache.kafka.connect.storage.StringConverter",
	}
	if props["value.converter"] == "" {
		defaults["value.converter"] = "org.apache.kafka.connect.json.JsonConverter"
		defaults["value.converter.schemas.enable"] = "false"
	}
	main := "org.apache.kafka.connect.cli.ConnectStandalone"
	if group := props["group.id"]; group == "" {
		defaults["offset.storage.file.filename"] = filepath.Join(k.t.TempDir(), "offsets")
	} else {
		main = "org.apache.kafka.connect.cli.ConnectDistributed"
		for _, store := range []string{"config", "offset", "status"} {
			defaults[store+".storage.topic"] = group + "-" + store
			defaults[store+".storage.replication.factor"] = "1"
		}
		defaults["offset.storage.partitions"], defaults["status.storage.partitions"] = "1", "1"
	}
	return newWorker(k.t, NewJava(k.t, flags, main), Merge(defaults, props), connectors)
}

// StartConnect starts Java Connect in standalone mode, and does not wait for it.
func (k *Kafka) StartConnect(props Props, connectors ...Props) *Worker {
	k.t.Helper()
	w := k.NewConnect(QuickJVM, props, connectors...)
	w.Start()
	return w
}

// StartDistributedConnect starts Java Connect in distributed mode, waits for it, and creates the connectors.
func (k *Kafka) StartDistributedConnect(props Props, connectors ...Props) *Worker {
	k.t.Helper()
	w := k.StartConnect(Merge(Props{"group.id": Unique("connect")}, props))
	w.WaitFor("Connect to be ready", func() error {
		if status, body := w.REST(http.MethodGet, "/health", nil); status != http.StatusOK {
			return fmt.Errorf("%d %s", status, body)
		}
		return nil
	})
	for _, connector := range connectors {
		w.WaitFor("Connect to take "+connector["name"], func() error {
			status, body := w.REST(http.MethodPut, "/connectors/"+connector["name"]+"/config", connector)
			if status == http.StatusBadRequest {
				k.t.Fatalf("Connect refuses %s: %s", connector["name"], body)
			}
			if status >= http.StatusMultipleChoices { // such as 409 during a rebalance
				return fmt.Errorf("%d %s", status, body)
			}
			return nil
		})
	}
	return w
}
