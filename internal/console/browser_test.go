package console

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// browser is a tab of a real Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func startChromium(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:], // which turn background networking off
		chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	require.NoError(t, chromedp.Do(ctx))
	return ctx
}

func findChromium(t *testing.T) string {
	for _, name := range []string{os.Getenv("HOLDFAST_TEST_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const message = "the console's page is tested in Chromium: install it, or give its path in HOLDFAST_TEST_CHROMIUM"
	require.Empty(t, os.Getenv("CI"), message)
	t.Skip(message)
	return ""
}

// open serves the console, and goes to one of its views.
func open(t *testing.T, chromium context.Context, console *Console, view string) browser {
	server := httptest.NewServer(console.handler())
	t.Cleanup(server.Close)
	b := browser{t, chromium}
	b.do(chromedp.Navigate(server.URL + "/#" + view))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		require.NoError(b.t, err, "the page says:\n%s", evaluate[string](b, "document.body.innerText"))
	}
}

func evaluate[T any](b browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	require.NoError(b.t, err)
	return value
}

// sees waits for each text to show.
func (b browser) sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf("document.body.innerText.includes(%+q)", text))
	}
}

func (b browser) until(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !evaluate[bool](b, condition); time.Sleep(20 * time.Millisecond) {
		require.True(b.t, time.Now().Before(deadline), "never true: %s\nthe page says:\n%s", condition, evaluate[string](b, "document.body.innerText"))
	}
}

// click waits for a link or an enabled button with that text.
func (b browser) click(text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`[...document.querySelectorAll("a, button:enabled")].filter((e) => e.textContent === %+q).slice(0, 1).map((e) => e.click()).length > 0`, text))
}

func (b browser) fill(name, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS("input[name="+name+"]"), text))
}

// confirm answers an action's dialog.
func (b browser) confirm(label, why string) {
	b.t.Helper()
	b.fill("why", why)
	b.fill("who", "on call")
	b.click(label)
	b.sees(label + ": recorded")
}
