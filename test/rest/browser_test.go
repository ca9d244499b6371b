//go:build servers

package rest_test

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// browser drives one page of headless Chromium over its DevTools pipe.
type browser struct {
	t        *testing.T
	commands *os.File
	pipe     *os.File
	answers  *bufio.Reader
	lastID   int
	session  string
}

func startBrowser(t *testing.T) *browser {
	profile, err := os.MkdirTemp("", "chromium-")
	harness.Check(t, err)
	cmd := exec.Command(harness.Program(t, "chromium"), "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile,
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--hide-scrollbars")
	if os.Getuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	theirIn, ourOut, err := os.Pipe()
	harness.Check(t, err)
	ourIn, theirOut, err := os.Pipe()
	harness.Check(t, err)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{theirIn, theirOut}, &syscall.SysProcAttr{Setpgid: true}
	harness.Check(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		os.RemoveAll(profile)
	})

	b := &browser{t: t, commands: ourOut, pipe: ourIn, answers: bufio.NewReader(ourIn)}
	target := b.send("Target.createTarget", map[string]any{"url": "about:blank"})["targetId"]
	b.session = b.send("Target.attachToTarget", map[string]any{"targetId": target, "flatten": true})["sessionId"].(string)
	return b
}

func (b *browser) send(method string, params map[string]any) map[string]any {
	b.t.Helper()
	b.lastID++
	command := map[string]any{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	text, _ := json.Marshal(command)
	_, err := b.commands.Write(append(text, 0))
	harness.Check(b.t, err)
	harness.Check(b.t, b.pipe.SetReadDeadline(time.Now().Add(harness.Patience)))
	for {
		text, err := b.answers.ReadBytes(0)
		harness.Check(b.t, err)
		var answer struct {
			ID            int
			Result, Error map[string]any
		}
		harness.Check(b.t, json.Unmarshal(text[:len(text)-1], &answer))
		if answer.ID == b.lastID {
			if answer.Error != nil && method != "Runtime.evaluate" { // which fails while a page is replaced
				b.t.Fatalf("%s: %v", method, answer.Error)
			}
			return answer.Result
		}
	}
}

func (b *browser) open(url string) {
	b.send("Page.navigate", map[string]any{"url": url})
	b.await(`document.readyState + " " + location.href`, "complete "+url)
}

// eval returns the value of a JavaScript expression, as text.
func (b *browser) eval(expression string) string {
	answer := b.send("Runtime.evaluate", map[string]any{"expression": expression, "returnByValue": true, "awaitPromise": true})
	if result, ok := answer["result"].(map[string]any); ok && answer["exceptionDetails"] == nil {
		return fmt.Sprint(result["value"])
	}
	return fmt.Sprint(answer)
}

func (b *browser) await(expression, want string) {
	b.t.Helper()
	harness.Retry(b.t, expression, func() error {
		if got := b.eval(expression); got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
}

func (b *browser) typeInto(selector, text string) {
	b.eval(fmt.Sprintf("document.querySelector(%q).select()", selector))
	b.send("Input.insertText", map[string]any{"text": text})
}

// pressByKeyboard goes to the first such element with Tab, and presses Enter.
func (b *browser) pressByKeyboard(selector string) {
	b.t.Helper()
	press := func(key string, code int, text string) {
		for _, event := range []string{"keyDown", "keyUp"} {
			b.send("Input.dispatchKeyEvent", map[string]any{"type": event, "key": key, "windowsVirtualKeyCode": code, "text": text})
		}
	}
	harness.Eventually(b.t, "Tab to reach "+selector, func() bool {
		if b.eval(fmt.Sprintf("document.activeElement === document.querySelector(%q)", selector)) == "true" {
			return true
		}
		press("Tab", 9, "")
		return false
	})
	press("Enter", 13, "\r")
}

func (b *browser) screenshot(path string) {
	image, err := base64.StdEncoding.DecodeString(b.send("Page.captureScreenshot", map[string]any{"captureBeyondViewport": true})["data"].(string))
	harness.Check(b.t, err)
	harness.Check(b.t, os.WriteFile(path, image, 0o644))
}
