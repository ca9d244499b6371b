package sql

import (
	"context"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/compare"
)

// wantVerified wants the sink to find all that this task has landed. Other tasks' rows may be there too.
func (k *task) wantVerified() {
	k.t.Helper()
	check := func(err error) {
		k.t.Helper()
		if err != nil {
			k.t.Fatalf("verify: %v", err)
		}
	}
	ctx := context.Background()
	inspector, err := k.sink.(connect.Verifier).Inspect(ctx, k.identity)
	check(err)
	defer inspector.Close()
	comparison, err := compare.New()
	check(err)
	defer comparison.Close()
	check(inspector.Expect(ctx, k.landed, func(item *connect.Item) {
		check(item.Err)
		comparison.Expect(item, compare.Origin{Offset: k.landed[item.Record].Offset}, compare.Delivered)
	}))
	for _, target := range comparison.Targets() {
		check(inspector.Scan(ctx, target, func(item *connect.Item) { comparison.Found(target, item) }))
	}
	_, err = comparison.Match(ctx, func(int) bool { return true }, func(d compare.Difference) {
		if d.Kind != compare.Unknown {
			k.t.Errorf("verify: %s in %s: %s %v, at offset %v", d.Kind, d.Target, d.Key, d.Parts, d.Origin)
		}
	})
	check(err)
}

func TestVerifyKnowsTheSpellingsOfAKey(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		if d.verifies = true; d.product == "postgres" {
			d.exec("CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
		}
		d.exec("CREATE TABLE t (id varchar(9) COLLATE " + d.pick("NOCASE", "loose", "utf8mb4_general_ci") + " PRIMARY KEY, n int)")
		d.start(byID).write(message{"t", `"zoe"`, `{"n":1}`}, message{"t", `"ZOE"`, `{"n":2}`}, message{"t", `"zoë"`, `{"n":3}`})
	})
}
