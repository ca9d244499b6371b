package connect

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestAppendIntAgreesWithStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	numbers := []int64{math.MinInt64, math.MaxInt64}
	for power := int64(1); power < 1e18; power *= 10 {
		numbers = append(numbers, power-1, power, power+1, -power)
	}
	for n := range int64(1e4) { // every group of four digits, in both places
		numbers = append(numbers, n, n*1e4+n, random.Int64()>>random.IntN(63))
	}
	for _, n := range numbers {
		if got, want := string(appendInt([]byte("x"), n)), "x"+strconv.FormatInt(n, 10); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
