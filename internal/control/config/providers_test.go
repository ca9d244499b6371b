package config

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func limitedProviders(t *testing.T) *Providers {
	dir := t.TempDir()
	t.Chdir(dir)
	write(t, "ok/db.properties", "user=alice\npassword=hunter2${e:APP_TOKEN}")
	write(t, "ok/bad.properties", `hunter2 \users`)
	write(t, "ok/..data/key", "line\n")
	write(t, "ok/big", strings.Repeat("x", maxFileSize))
	write(t, "ok-not/db.properties", "password=hunter2")
	for link, target := range (props{"ok/key": "..data/key", "ok/out": "../ok-not/db.properties"}) {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("APP_TOKEN", "t0k")
	t.Setenv("OTHER", "hunter2")
	p, err := NewProviders(props{
		"config.providers":                           "f, directory, e",
		"config.providers.f.class":                   "org.apache.kafka.common.config.provider.FileConfigProvider",
		"config.providers.f.param.allowed.paths":     dir + "/ok",
		"config.providers.e.class":                   "EnvVarConfigProvider",
		"config.providers.e.param.allowlist.pattern": "APP_.*",

		"config.providers.directory.param.allowed.paths": dir + "/ok",
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestResolve(t *testing.T) {
	p := limitedProviders(t)
	const literal = "${topic} ${env:OTHER} ${f} $e pa${ss"
	in := props{"url": "${f:ok/db.properties:user}:${f:ok/db.properties:password}@db", "key": "${directory:ok:key}", "token": "${e:APP_TOKEN}", "text": literal}
	got, secrets, err := p.Resolve(in)
	if err != nil {
		t.Fatal(err)
	}
	wantProps(t, got, props{"url": "alice:hunter2${e:APP_TOKEN}@db", "key": "line\n", "token": "t0k", "text": literal})
	if want := []string{"alice", "hunter2${e:APP_TOKEN}", "line", "t0k"}; !slices.Equal(secrets, want) {
		t.Errorf("secrets = %q, want %q", secrets, want)
	}
	if warnings := p.Undeclared(in); len(warnings) != 1 || warnings[0].Key != "text" {
		t.Errorf("Undeclared = %v", warnings)
	}
}

func TestAConnectorCannotReadTheEnvironmentAsAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "proc/7/environ", "CONNECT_SASL_JAAS_CONFIG=hunter2")
	if err := os.Symlink("7", "proc/self"); err != nil {
		t.Fatal(err)
	}
	p, err := NewProviders(props{"config.providers": "file,directory"})
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"${directory:proc/self:environ}", "${file:proc/7/environ:CONNECT_SASL_JAAS_CONFIG}"} {
		if got, _, err := p.Resolve(props{"k": text}); got["k"] != text || err == nil || !strings.Contains(err.Error(), "worker's own settings") {
			t.Errorf("%s gave %q, %v", text, got["k"], err)
		}
	}
}

func TestResolveErrorsNameTheKeyAndNoSecret(t *testing.T) {
	p := limitedProviders(t)
	for value, want := range (props{
		"${f:ok/db.properties:nope}": "no such key",
		"${f:ok/missing:k}":          "no such file",
		"${f:ok/bad.properties:k}":   "ok/bad.properties:1:",
		"${f:ok:k}":                  "not a regular file",
		"${f:k}":                     "write it as",
		"${f:ok/../ok-not/db.properties:password}": "outside",
		"${f:ok/out:password}":                     "outside",
		"${f:ok-not/missing:k}":                    "outside",
		"${directory:ok:out}":                      "outside",
		"${directory:ok:../ok-not/db.properties}":  "directly in the directory",
		"${e:OTHER}":                               "allowlist.pattern",
		"${e:APP_UNSET}":                           "not set",
		strings.Repeat("${directory:ok:big}", 17):  "limit of 16 MiB",
	}) {
		_, _, err := p.Resolve(props{"the.key": "${f:ok/db.properties:password}" + value})
		got := connect.ProblemsOf(err)
		if len(got) != 1 || got[0].Key != "the.key" || !strings.Contains(got[0].Message, want) || strings.Contains(got[0].Message, "hunter2") {
			t.Errorf("%.50s: got %v, want %q", value, err, want)
		}
	}
}

func TestBadProviders(t *testing.T) {
	for key, value := range (props{
		"config.providers.file.class":                  "com.example.VaultProvider",
		"config.providers.file.param.allowed.paths":    "relative",
		"config.providers.file.param.allowed.path":     "/misspelt",
		"config.providers.env.param.allowlist.pattern": "*",
	}) {
		_, err := NewProviders(props{"config.providers": "file,env", key: value})
		if got := connect.ProblemsOf(err); len(got) != 1 || got[0].Key != key {
			t.Errorf("%s=%s: got %v", key, value, err)
		}
	}
}

func FuzzResolve(f *testing.F) {
	f.Add("a${x:p:k}${y:k}${x:k}${")
	echo := func(path string) (values, error) {
		return func(key string) (string, error) { return path + key, nil }, nil
	}
	p := &Providers{byAlias: map[string]provider{"x": {echo, func(string, string) origin { return origin{} }}}}
	f.Fuzz(func(t *testing.T, text string) {
		got, _, _ := p.Resolve(props{"k": text})
		if len(got["k"]) > len(text) || !strings.Contains(text, "${x:") && got["k"] != text {
			t.Errorf("%q resolves to %q", text, got["k"])
		}
	})
}
