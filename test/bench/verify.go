package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// verify stops a worker that has delivered everything, and times "sinkworker verify" on its files.
func verify(t harness.T, worker *harness.Process, records int64, delivery time.Duration) string {
	worker.Stop()
	process := harness.NewProcess(t, "verify", worker.Path, "verify", "--json", "--worker", worker.Args[1], worker.Args[2])
	start, peak := time.Now(), int64(0)
	for process.Start(); process.Running(); time.Sleep(samplePeriod) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID())) // it may just have ended
		_, kilobytes, _ := strings.Cut(string(status), "VmHWM:")
		_, _ = fmt.Sscan(kilobytes, &peak)
	}
	elapsed := time.Since(start)
	var verdict harness.Verdict
	harness.Check(t, json.Unmarshal([]byte(process.Stdout()), &verdict))
	if verdict.Exit = process.Wait(); verdict.Exit != 0 || verdict.Checked != records {
		t.Fatalf("verify: %v %s", verdict, verdict.Error)
	}
	return fmt.Sprintf("%d records delivered in %.1f s and verified in %.1f s: %.2fx the rate, in %.0f MB",
		records, delivery.Seconds(), elapsed.Seconds(), delivery.Seconds()/elapsed.Seconds(), float64(peak<<10)/1e6)
}
