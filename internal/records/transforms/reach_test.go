package transforms

import (
	"strings"
	"testing"
)

type example struct{ spec, value, want string }

// check takes a want that starts with "error: " for a part of the error.
func check(t *testing.T, examples []example) {
	t.Helper()
	for _, tt := range examples {
		got := outcome(t, tt.spec, tt.value)
		if part, isError := strings.CutPrefix(tt.want, "error: "); got != tt.want && (!isError || !strings.Contains(got, part)) {
			t.Errorf("%s on %s:\ngot  %s\nwant %s", tt.spec, tt.value, got, tt.want)
		}
	}
}

func TestAListedFieldIsNeverMissed(t *testing.T) {
	const (
		mask, replace = "MaskField$Value fields=", "ReplaceField$Value "
		person        = `"type":"struct","fields":[{"field":"id","type":"int8"},{"field":"ssn","type":"string"}]`
		ada           = `{"id":1,"ssn":"x"}`
		change        = `{"before":` + ada + `,"after":` + ada + `,"source":{},"op":"u"}`
		mongo         = `{"after":null,"source":{},"op":"u",`
		inCase        = "error: differs only in case"
	)
	people := oneField(`"type":"map","keys":{"type":"string"},"values":{`+person+`}`, `{"k":`+ada+`}`)
	check(t, []example{
		{mask + "u.ssn", `{"u":` + ada + `}`, `{"u":{"id":1,"ssn":""}}`},
		{mask + "u.ssn", `{"u":[[` + ada + `],null,5,{}]}`, `{"u":[[{"id":1,"ssn":""}],null,5,{}]}`},
		{mask + "u.ssn", `{"id":1}`, `{"id":1}`},
		{mask + "u.ssn", `{"u.ssn":"x","u":` + ada + `}`, `{"u.ssn":"","u":` + ada + `}`},
		{mask + "a.b.c", `{"a.b":{"c":1},"a":{"b.c":2}}`, `{"a.b":{"c":0},"a":{"b.c":0}}`},
		{mask + "u.ssn", `{"u":"{\"ssn\":1}"}`, `error: field "u": it is STRING, in which "u.ssn" can't be reached`},
		{mask + "ssn", `{"ssn":"x","u":` + ada + `}`, `{"ssn":"","u":` + ada + `}`},
		{mask + "a.ssn replacement=*", oneField(`"type":"array","items":{`+person+`}`, `[`+ada+`]`), `{"a":[{"id":1,"ssn":"*"}]}`},
		{mask + "a.ssn", people, `{"a":{"k":{"id":1,"ssn":""}}}`},
		{mask + "a.k.ssn", people, `{"a":{"k":{"id":1,"ssn":""}}}`},
		{mask + "ssn", change, `{"before":{"id":1,"ssn":""},"after":{"id":1,"ssn":""},"source":{},"op":"u"}`},
		{mask + "after.ssn", change, `{"before":{"id":1,"ssn":""},"after":{"id":1,"ssn":""},"source":{},"op":"u"}`},
		{mask + "ts_ms", `{"after":{"ts_ms":1},"source":{},"op":"c","ts_ms":2}`, `{"after":{"ts_ms":0},"source":{},"op":"c","ts_ms":0}`},
		{mask + "payload.ssn", `{"after":{"payload":` + ada + `},"source":{},"op":"c"}`, `{"after":{"payload":{"id":1,"ssn":""}},"source":{},"op":"c"}`},
		{mask + "after.ssn", `{"payload":{"after":` + ada + `},"schema":{}}`, `{"payload":{"after":{"id":1,"ssn":""}},"schema":{}}`},
		{mask + "ssn", mongo + `"patch":"{\"$set\":{\"ssn\":1}}"}`, `error: field "patch": it is STRING`},
		{mask + "after.ssn", mongo + `"updateDescription":{"updatedFields":"{\"ssn\":1}"}}`, `error: field "updatedFields": it is STRING`},
		{mask + "after,patch", mongo + `"before":"{}","patch":"{}"}`, mongo + `"before":"{}","patch":""}`},
		{replace + "include=id", mongo + `"patch":"{}"}`, `error: field "patch": it is STRING`},
		{replace + "exclude=ssn,source", `{"after":{"ssn":1,"source":2},"source":{},"op":"c","ssn":1}`, `{"after":{"source":2},"op":"c"}`},
		{mask + "ssn", `{"payload":` + ada + `,"schema":{}}`, `{"payload":{"id":1,"ssn":""},"schema":{}}`},

		{replace + "exclude=u.ssn", `{"u":` + ada + `}`, `{"u":{"id":1}}`},
		{replace + "exclude=a.ssn", oneField(person, ada), `{"a":{"id":1}}`},
		{replace + "exclude=a.ssn", people, `{"a":{"k":{"id":1}}}`},
		{replace + "exclude=a.k", people, `{"a":{}}`},
		{replace + "exclude=a.k.ssn", people, "error: share one schema"},
		{replace + "exclude=id blacklist=ssn", ada, `{}`},
		{replace + "exclude=to", event("null", `{"id":1,"to":"a"}`, "c"), `{"before":null,"after":{"id":1},"source":{"table":"users"},"op":"c"}`},
		{replace + "include=u.id", `{"u":` + ada + `,"v":1}`, `{"u":{"id":1}}`},
		{replace + "include=u.id,u", `{"u":` + ada + `,"v":1}`, `{"u":` + ada + `}`},
		{replace + "include=u exclude=u.ssn", `{"u":` + ada + `,"v":1}`, `{"u":{"id":1}}`},
		{replace + "include=id", change, `{"before":{"id":1},"after":{"id":1},"source":{},"op":"u"}`},
		{replace + "include=after", change, `{"after":` + ada + `}`},
		{replace + "renames=u:v,u.id:n,u.ssn:u.s", `{"u":` + ada + `}`, `{"v":{"n":1,"s":"x"}}`},
		{replace + "renames=u.id:ssn", `{"u":` + ada + `}`, `error: two fields would be named "ssn"`},

		{mask + "email", `{"Email":"x"}`, inCase},
		{mask + "email", `{"email":"x","EMAIL":"x"}`, inCase},
		{mask + "роль", `{"Роль":"x"}`, inCase},
		{mask + "u.ssn", `{"U":` + ada + `}`, inCase},
		{mask + "u.SSN", `{"u":` + ada + `}`, inCase},
		{mask + "SSN", change, inCase},
		{mask + "A", oneField(`"type":"int8"`, "1"), inCase},
		{mask + "email,Email", `{"email":"x","Email":"x"}`, `{"email":"","Email":""}`},
		{replace + "exclude=SSN", ada, inCase},
		{replace + "include=ID", ada, inCase},
		{replace + "renames=ID:n", ada, inCase},
		{replace + "renames=ID:id", ada, ada},
		{replace + "include=id exclude=SSN", ada, `{"id":1}`},
		{replace + "include=id", `{"id":1,"ID":2}`, `{"id":1}`},
	})
}
