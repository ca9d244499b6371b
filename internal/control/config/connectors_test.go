package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

type props = map[string]string

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func loadOne(t *testing.T, name, content string) *File {
	t.Helper()
	t.Chdir(t.TempDir())
	files, err := LoadConnectors(write(t, name, content))
	if err != nil || len(files) != 1 {
		t.Fatalf("%s: %d connectors, %v", name, len(files), err)
	}
	return files[0]
}

func wantProps(t *testing.T, got, want props) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("properties (-want +got):\n%s", diff)
	}
}

func TestEveryFormatGivesTheSameConfig(t *testing.T) {
	want := props{"name": "sink", "connector.class": "file", "tasks.max": "2", "topics": "a,b", "topics.pattern.type": "1.10", "file": "é/${topic}"}
	const flatJSON = `"connector.class": "file", "tasks.max": 2, "topics": ["a", "b"], "topics.pattern.type": 1.10, "file": "é\/${topic}", "gone": null`
	for name, content := range map[string]string{
		"sink.properties": "# note\nconnector.class=file\ntasks.max 2\ntopics : a,\\\n   b\ntopics.pattern.type=1.10\nfile=é/${topic}\n",
		"sink.yaml":       "connector: {class: file}\ntasks:\n  max: 2\ntopics:\n  - a\n  - b\ntopics.pattern:\n  type: 1.10\nfile: é/${topic}\ngone:\n---\n",
		"sink.YML":        "<<: [{connector.class: file, tasks.max: 9}, {connector.class: sql}]\ntasks.max: 2\ntopics: [a, b]\ntopics.pattern.type: 1.10\nfile: é/${topic}",
		"sink.conf":       "connector.class: file\ntasks.max: 2\ntopics: a,b\ntopics.pattern.type: 1.10\nfile: é/${topic}\n",
		"wrapped":         "# YAML\nname: sink\nconfig:\n  {" + strings.ReplaceAll(flatJSON, `\/`, "/") + "}\n",
		"sink.json":       "{\n" + flatJSON + "}",
		"rest.properties": `{"name": "sink", "config": {` + flatJSON + `}, "tasks": [{"task": 0}], "type": "sink"}`,
		"strimzi.yaml": "apiVersion: v1\nkind: Secret\n---\napiVersion: kafka.strimzi.io/v1\nkind: KafkaConnector\nmetadata: {name: sink}\n" +
			"spec:\n  class: file\n  tasksMax: 2\n  config:\n    topics: a,b\n    topics.pattern.type: 1.10\n    file: é/${topic}\n",
	} {
		windows, wide := strings.ReplaceAll(content, "\n", "\r\n"), ""
		for _, unit := range utf16.Encode([]rune("\uFEFF" + windows)) {
			wide += string([]byte{byte(unit), byte(unit >> 8)})
		}
		for saved, text := range map[string]string{
			"plain": content, "BOM and CRLF": "\uFEFF" + windows, "UTF-16": wide, "Latin-1": strings.ReplaceAll(content, "é", "\xE9"),
		} {
			t.Run(name+" "+saved, func(t *testing.T) {
				f := loadOne(t, name, text)
				if wantProps(t, f.Props, want); len(f.Problems) > 0 {
					t.Errorf("warnings: %v", f.Problems)
				}
			})
		}
	}
}

func TestValuesKeepTheirText(t *testing.T) {
	for _, text := range []string{"0123", "089", "1e3", "0x1F", "1_000", "True", "no", "2024-01-01", "99999999999999999999999"} {
		if got := loadOne(t, "a.yaml", "k: "+text).Props["k"]; got != text {
			t.Errorf("got %q, want %q", got, text)
		}
	}
	if got := loadOne(t, "a.json", `{"k": 9007199254740993}`).Props["k"]; got != "9007199254740993" {
		t.Errorf("got %q", got)
	}
}

func reread(t *testing.T, text string) props {
	t.Helper()
	got, err := ReadProperties(write(t, filepath.Join(t.TempDir(), "p"), text))
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestPropertiesAsJavaReadsThem(t *testing.T) {
	for text, want := range map[string]props{
		"a\\\n  b = c\\\r\n\t#d  ": {"ab": "c#d  "},
		"#x\\\na=1\r!y\rb":         {"a": "1", "b": ""},
		"a=1\\\n\nb==2\\":          {"a": "1", "b": "=2"},
		`a\=b\ c:\ \t\\`:           {"a=b c": " \t\\"},
		`=\ud83d\ude00\u0041\é`:    {"": "😀Aé"},
		"\\\n#comment\na = = b":    {"a": "= b"},
	} {
		wantProps(t, reread(t, text), want)
	}
}

func TestEscapedPropertiesReadBack(t *testing.T) {
	escape := func(s string) (out string) {
		for _, unit := range utf16.Encode([]rune(s)) {
			if strings.ContainsRune(`\=:#! `, rune(unit)) {
				out += `\` + string(rune(unit))
			} else {
				out += fmt.Sprintf(`\u%04x`, unit)
			}
		}
		return out
	}
	rapid.Check(t, func(rt *rapid.T) {
		want, text := rapid.MapOf(rapid.String(), rapid.String()).Draw(rt, "props"), ""
		for key, value := range want {
			text += escape(key) + "=\\\r\n  " + escape(value) + "\n"
		}
		if got := reread(t, text); !maps.Equal(got, want) {
			rt.Fatalf("%q reads as %v", text, got)
		}
	})
}

func TestWarningsAndTheirLines(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"a.properties", "x=\\d\\\n y\ntopics.regex=x\\d+\\.y", "a.properties:3: topics.regex: a .properties file drops single backslashes, so this reads as `xd+.y`"},
		{"a.json", "{\"_comment\": 1, \"_comment\": 2,\r\n\"k\": 1,\r\n\"k\": 2}", "a.json:3: k: it is also set on line 2"},
		{"a.properties", "a=\"x\" or \"y\"\nfile=\"out\"", "a.properties:2: file: in a .properties file, the quotes"},
		{"a.properties", "transforms.t.where=key matches `\\d`", "a.properties:1: transforms.t.where: a .properties file drops single backslashes"},
		{"a.properties", `transforms.t.filter.condition=$[?(@.a =~ /\d/)]`, "a.properties:1: transforms.t.filter.condition: a .properties file drops"},
		{"a.json", `{"topics.regex": "\bx"}`, `a.json:1: topics.regex: in double quotes \b is a backspace`},
		{"a.yaml", "config: {connector.class: file}\ntopics: a", "a.yaml:2: topics: it is outside config"},
	} {
		f := loadOne(t, c.name, c.content)
		if len(f.Problems) != 1 || !strings.HasPrefix(f.Locate(f.Problems[0].Key)+": "+f.Problems.Error(), c.want) {
			t.Errorf("got %v with lines %v, want %q", f.Problems, f.Lines, c.want)
		}
	}
}

func TestInitialState(t *testing.T) {
	const resource = "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: KafkaConnector, spec: {%s}}]}"
	for content, want := range map[string]string{
		"{config: {topics: a}, initial_state: Paused}": "PAUSED",
		fmt.Sprintf(resource, "state: stopped"):        "STOPPED",
		fmt.Sprintf(resource, "pause: true"):           "PAUSED",
		fmt.Sprintf(resource, "pause: false"):          "",
	} {
		if got := loadOne(t, "a.yaml", content).InitialState; got != want {
			t.Errorf("%s: got %q, want %q", content, got, want)
		}
	}
}

func aliasBomb(level string) string {
	text := "l0: &l0 {a: b}\n"
	for i := range 20 {
		text += fmt.Sprintf("l%d: &l%[1]d "+level+"\n", i+1, i)
	}
	return text
}

func TestBadFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct{ name, content, want string }{
		{"a.properties", "\nfile=C:\\users\\hunter2", `a.properties:2: file: \u must be followed`},
		{"a.properties", "# nothing", "a.properties: the file holds no connector"},
		{"a.properties", "\nbootstrap.servers=kafka:9092", "a.properties:2: bootstrap.servers: this is a worker's file"},
		{"a.yaml", "{apiVersion: platform.confluent.io/v1beta1, kind: connector, spec: {class: file}}", "did you mean Connector?"},
		{"a.properties", "PK\x03\x04\x00", "not a text file"},
		{"a.properties", strings.Repeat("a", maxFileSize+1), "limit of 1 MiB"},
		{"a.yaml", "```yaml\ntopics: a\n```", "a.yaml:1: it starts with a Markdown code fence"},
		{"a.json", "{\n\"a\": 1,\n}", "a.json:3: invalid JSON: invalid character '}' looking for beginning of object key string; remove the comma"},
		{"a.json", "{\n\"topics.regex\": \"a\\.b\"}", "write each backslash twice"},
		{"a.json", `{"a": 1} {"b": 2}`, "a.json:1: invalid JSON"},
		{"a.json", `["a"]`, "a.json:1: expected keys with values"},
		{"a.json", strings.Repeat("[", 99) + strings.Repeat("]", 99), "more than 32 deep"},
		{"a.json", `{"name": "a", "config": {"name": "b", "topics": "t"}}`, "differs from the name inside config"},
		{"a.json", `{"config": {"topics": "t"}, "initial_state": "off"}`, "not one of running"},
		{"a.yaml", "a: 1\ntopics.pattern: \"x\\.y\"", "a.yaml:2: invalid YAML: found unknown escape character; put the value in single quotes"},
		{"a.yaml", "a: 1\npassword: *hunter2", "a.yaml:2: invalid YAML: a value that starts with '*'"},
		{"a.yaml", "password: !hunter2", "leading '!'"},
		{"a.yaml", "topics.pattern: [a-z]", "not a list"},
		{"a.yaml", "file: {topic}", "single quotes"},
		{"a.yaml", "file: {{topic}}", "single quotes"},
		{"a.yaml", "a.b: 1\na: {b: 2}", "a.yaml:2: a.b: it is set twice"},
		{"a.yaml", "transforms: [{type: x}]", "list of plain values"},
		{"a.yaml", "name=a\ntopics=b", "expected keys with values"},
		{"a.yaml", "a: &a {b: *a}", "more than 32 deep"},
		{"a.yaml", "&a {<<: *a}", "more than 32 deep"},
		{"a.yaml", aliasBomb("{a: *l%[2]d, b: *l%[2]d, c: *l%[2]d}"), "limit of 16 MiB"},
		{"a.yaml", aliasBomb("{<<: [*l%[2]d, *l%[2]d, *l%[2]d]}"), "limit of 16 MiB"},
	} {
		files, err := LoadConnectors(write(t, c.name, c.content))
		if len(files) > 0 || err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60q: got %v, want %q", c.content, err, c.want)
		}
	}
}

func TestFolderGivesGoodFilesBesideEveryError(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, content := range map[string]string{
		"d/a.yaml": "name: one\n---\nname: two", "d/b.json": "{", "d/c.properties": "\nname=two ", "d/e.yml": "topics: t",
		"d/.swap.yaml": "{", "d/README.md": "{", "d/old.yaml/f.yaml": "{", "empty/x": "",
	} {
		write(t, path, content)
	}
	files, err := LoadConnectors("d", "empty", "missing.yaml")
	var names []string
	for _, f := range files {
		names = append(names, f.Props["name"])
	}
	const want = `d/b.json:1: invalid JSON: unexpected end of JSON input
d/c.properties:2: name: "two" is already the name of the connector at d/a.yaml:3
empty: the directory holds no .properties, .yaml, .yml or .json file
missing.yaml: no such file or directory`
	if !cmp.Equal(names, []string{"one", "two", "e"}) || err == nil || err.Error() != want {
		t.Errorf("got %v and\n%v", names, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a=b\\\n c\\u0041", "a: &x {b: [1, 2]}\n<<: *x", `{"name": "n", "config": {"topics": [1]}}`, "apiVersion: v\nkind: KafkaConnector\nspec: {config: {a: b}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, path := range []string{"f.properties", "f.yaml", "f.json", "f"} {
			files, err := readAnyFormat(path, text)
			if err != nil && !strings.HasPrefix(err.Error(), path+":") {
				t.Errorf("the error does not name the file: %v", err)
			}
			for _, file := range files {
				for key := range file.Props {
					if file.Lines[key] < 1 {
						t.Errorf("%s: %q has no line", path, key)
					}
				}
			}
		}
	})
}

func TestPatternThatLosesABackslashIsRefusedWithTheLineToWrite(t *testing.T) {
	for line, want := range (props{
		`topics.exclude.pattern=t\d+_pii`: `topics.exclude.pattern=t\\d+_pii`,
		`topics.pattern=orders\..*`:       `topics.pattern=orders\\..*`,
		`transforms.r.regex=a\\.[b\-d]\(`: `transforms.r.regex=a\\.[b\\-d]\\(`,
		`topics.pattern=a\\.b\-c\:\u00e9`: "",
		`file=a\.b`:                       "",
	}) {
		err := loadOne(t, "a.properties", line).Problems.Err()
		if (err == nil) != (want == "") || err != nil && !strings.HasSuffix(err.Error(), "write "+want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

func TestAMissingFolderIsNotTakenForARemoval(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "empty/README", "")
	write(t, "broken.yaml", "{unclosed")
	for path, want := range map[string]bool{"empty": true, "gone.yaml": true, "gone": false, "gone.d/": false, "broken.yaml": false} {
		if fleet := LoadFleet(path); fleet.Unread[path] == nil || fleet.Removed(path) != want {
			t.Errorf("%s gives %v, and Removed is not %t", path, fleet.Unread[path], want)
		}
	}
}
