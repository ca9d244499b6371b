package config

import (
	"strings"
	"testing"
)

func TestWorkerSources(t *testing.T) {
	t.Chdir(t.TempDir())
	path := write(t, "w.yaml", "group.id: file\nkey.converter: file\nconfig:\n  providers: env\nvalue.converter: file\n")
	f, err := LoadWorker(path, []string{
		"CONNECT_KEY_CONVERTER=a=b", "CONNECT_VALUE_CONVERTER_SCHEMAS_ENABLE=false", "CONNECT_A__B___C=",
		"BOOTSTRAP_SERVERS=kafka:9092", "GROUP_ID=bare", "HOME=/root", "CONNECT_SASL_KERBEROS_SERVICE_NAME=kafka",
		"CONNECT_SERVICE_HOST=10.0.0.1", "CONNECT_SERVICE_PORT_HTTP=80", "CONNECT_PORT=tcp://10.0.0.1:80",
		"CONNECT_REST_PORT=tcp://10.0.0.1:80", "REST_PORT=tcp://10.0.0.1:80", "CONNECT_API_PORT_80_TCP_ADDR=10.0.0.1",
		"CONNECT_LOG4J_LOGGERS=x=ERROR", "CONNECT_INTERNAL_KEY_CONVERTER=x",
	})
	if err != nil {
		t.Fatal(err)
	}
	wantProps(t, f.Props, props{
		"group.id": "file", "key.converter": "a=b", "config.providers": "env", "value.converter": "file", "a_b-c": "",
		"value.converter.schemas.enable": "false", "bootstrap.servers": "kafka:9092", "sasl.kerberos.service.name": "kafka",
	})
	for key, want := range (props{
		"group.id": "w.yaml:1", "key.converter": "CONNECT_KEY_CONVERTER", "bootstrap.servers": "BOOTSTRAP_SERVERS",
		"log4j.loggers": "CONNECT_LOG4J_LOGGERS", "unset": "w.yaml",
	}) {
		if got := f.Locate(key); got != want {
			t.Errorf("Locate(%s) = %s, want %s", key, got, want)
		}
	}
	if len(f.Problems) != 2 {
		t.Errorf("got %v, want a warning for each leftover", f.Problems)
	}
}

func TestWorkerFromEnvironmentAlone(t *testing.T) {
	for environ, want := range map[string]props{
		"GROUP_ID=1000":              {},
		"CONNECT_REST_PORT=9000":     {"listeners": "HTTP://127.0.0.1:9000"},
		"CONNECT_REST_HOST_NAME=::1": {"listeners": "HTTP://[::1]:8083"},
		"CONNECT_REST_PORT=9000 CONNECT_LISTENERS=HTTP://:8000": {"listeners": "HTTP://:8000"},
	} {
		f, err := LoadWorker("", strings.Fields(environ))
		if err != nil {
			t.Fatal(err)
		}
		wantProps(t, f.Props, want)
	}
}

func TestConnectorFileInTheWorkersPlace(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := LoadWorker(write(t, "sink.properties", "topics=a\nconnector.class=file"), nil)
	if err == nil || !strings.HasPrefix(err.Error(), "sink.properties:2: connector.class: this is a connector's file") {
		t.Errorf("got %v", err)
	}
}
