package connect

import "testing"

func TestNoSchemaPassesForWrittenJSON(t *testing.T) {
	genuine := WrittenJSON([]byte("{}"))
	for want, d := range map[string]Data{`{}`: genuine, `"{}"`: {Intern(*genuine.Schema), genuine.Value}} {
		if got, err := d.AppendJSON(nil, JSONOptions{}); err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
