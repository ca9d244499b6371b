package main

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestRatesLeaveOutTheWarmUp(t *testing.T) {
	const s = time.Second
	got := summarise([]sample{{4 * s, 7 * s, 10}, {10 * s, 15 * s, 400}, {11 * s, 17 * s, 700}, {12 * s, 18 * s, 1000}}, 100)
	if want := (figures{perSecond: 30, perCPUSecond: 20, firstSeconds: 4}); got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func TestOutputIsChecked(t *testing.T) {
	line := string(newOrder(rand.New(rand.NewPCG(1, 2)), 7).appendJSON(nil))
	path := harness.WriteFile(t, "out", line+"\n"+line[:50])
	if got, err := readOrders(path, [][]byte{[]byte("customer")}, []byte("buyer")); err != nil || !slices.Equal(got, []int64{7}) {
		t.Errorf("got %v, %v; want order 7 alone", got, err)
	}
	if _, err := readOrders(path, [][]byte{[]byte("buyer")}, []byte("none")); err == nil {
		t.Error("a line passed without a renamed field")
	}
	if _, err := readOrders(path, nil, []byte("express")); err == nil {
		t.Error("a line passed with a dropped field")
	}
}

func TestRatios(t *testing.T) {
	plain, variant := workload{name: "plain"}, workload{name: "variant", variantOf: "plain"}
	var out strings.Builder
	printTable(&out, []result{
		{plain, javaConnect, []figures{{100, 100, 400, 4}}},
		{plain, sinkworker, []figures{{900, 500, 50, 0.1}, {300, 400, 60, 0.2}, {200, 600, 40, 0.1}}},
		{variant, sinkworker, []figures{{270, 500, 50, 0.1}}},
	})
	got := regexp.MustCompile(" +").ReplaceAllString(out.String(), " ")
	for _, want := range []string{
		"| plain, connect | 3.00x (2.00x to 9.00x) | 5.00x (4.00x to 6.00x) | 1/8.0 (1/6.7 to 1/10.0) | 1/40.0 (1/20.0 to 1/40.0) |",
		"| plain, sinkworker | 0.90x (0.30x to 1.35x) | 1.00x (0.83x to 1.25x) |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
}
