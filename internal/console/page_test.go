package console

import (
	"context"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/pgtest"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

func TestPage(t *testing.T) {
	chromium := startChromium(t)
	for name, test := range map[string]func(*testing.T, context.Context){
		"skip a failed event": skipFailedEvent, "accept a gap": acceptGap, "compare a conflict": compareConflict,
		"text stays text": textStaysText, "discard a message": discardMessage, "sign in": signIn, "outage": outage,
	} {
		t.Run(name, func(t *testing.T) { test(t, chromium) })
	}
}

func skipFailedEvent(t *testing.T, chromium context.Context) {
	r := newRig(t, pgtest.Pool(t), loopback)
	r.deliver(overdrawn...)
	b := open(t, chromium, r.Console, "")
	b.sees("1 event needs attention", "below 0", "Lag", "Records a second", "Oldest unsettled")
	b.click("failed")
	b.click("A")
	b.sees("Settled up to sequence 1", "Sequence 2", "Sequence 3", "holdfast skip")

	b.click("Skip…")
	b.sees("This would change 1 event.", "can't be undone")
	assert.False(t, evaluate[bool](b, `document.querySelector("dialog form").checkValidity()`), "it must ask why")
	b.confirm("Skip", "a test order")
	r.carryOut()
	assert.Equal(t, []string{"7"}, r.rows(`select quantity from stock`))
	b.sees("Settled up to sequence 3", "Nothing waits")
	b.click("History")
	b.sees("Actions, newest first", "a test order", "on call")
}

func acceptGap(t *testing.T, chromium context.Context) {
	r := newRig(t, pgtest.Pool(t), loopback)
	r.deliver(sample.Created("A", 1), sample.Increased("A", 1<<53+1, 7))
	b := open(t, chromium, r.Console, "key?consumer=stock-projector&key=A")
	b.sees("Sequence 2 to 9007199254740992", "missing", "Sequence 9007199254740993")
	b.click("Accept gap…")
	b.confirm("Accept gap", "lost for good")
	r.carryOut()
	assert.Equal(t, []string{"7"}, r.rows(`select quantity from stock`))
}

func compareConflict(t *testing.T, chromium context.Context) {
	r := newRig(t, pgtest.Pool(t), loopback)
	r.deliver(sample.Created("A", 1), sample.Created("A", 1).With("product_id", "nut"), sample.Increased("A", 3, 1), sample.Increased("A", 3, 2))
	b := open(t, chromium, r.Console, "events?reason=conflict")
	b.click("A1")
	b.sees(`"product_id": "nut"`, "The first copy", "settled", "offset 1", "only a fingerprint")
	evaluate[bool](b, "history.back(), true")
	b.click("A3")
	b.sees("The first copy")
	assert.Equal(t, []string{`"count": 2,`, `"count": 1,`}, evaluate[[]string](b, `[...document.querySelectorAll("mark")].map((m) => m.textContent.trim())`))
}

func textStaysText(t *testing.T, chromium context.Context) {
	const markup = `<img id=made src=x>&key=?#"'`
	r := newRig(t, pgtest.Pool(t), loopback)
	r.deliver(sample.Created(markup, 1).WithType(markup + "\u202e"))
	r.deliverBytes([]byte(markup + "\xff\x1b"))
	b := open(t, chromium, r.Console, "")
	asText := func(texts ...string) {
		b.sees(texts...)
		assert.False(t, evaluate[bool](b, `document.getElementById("made") !== null`))
	}
	asText(markup + `\u{202e}`)
	b.click("Events")
	b.click(markup)
	asText("Key " + markup)
	b.click("Skip…")
	asText("This would change 1 event.")
	b.confirm("Skip", markup)
	asText("Actions on this key")
	b.click("Events")
	b.click("record 2")
	asText(markup + `\xff\u{1b}`)

	assert.Equal(t, "TypeError", evaluate[string](b, `try { document.body.innerHTML = "<b>" } catch (e) { e.name }`), "the policy forbids parsing HTML")
	b.do(chromedp.EmulateViewport(360, 800))
	defer b.do(chromedp.ResetViewport())
	assert.LessOrEqual(t, evaluate[int](b, "document.documentElement.scrollWidth"), 360)
}

func discardMessage(t *testing.T, chromium context.Context) {
	r := newRig(t, pgtest.Pool(t), loopback)
	r.refuseMessage("m1", "MESSAGE_TOO_LARGE")
	r.refuseMessage("m2", "MESSAGE_TOO_LARGE")
	b := open(t, chromium, r.Console, "")
	b.sees("2 messages can't be sent")
	b.click("See the outbox")
	b.sees("MESSAGE_TOO_LARGE")
	b.click("Discard…")
	b.confirm("Discard", "too large")
	b.sees("1 message refused")
	assert.Equal(t, []string{"m2"}, r.rows(`select id from holdfast.outbox`))
}

func signIn(t *testing.T, chromium context.Context) {
	r := newRig(t, pgtest.Pool(t), Access{Addr: loopback.Addr, Token: token})
	r.deliver(overdrawn...)
	b := open(t, chromium, r.Console, "")
	b.fill("token", "a guess\r")
	b.sees("The token is missing or wrong.")
	b.fill("token", token+"\r")
	b.sees("1 event needs attention")
}

func outage(t *testing.T, chromium context.Context) {
	ctx := t.Context()
	server, err := postgres.New(ctx, postgres.Options{})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	db, err := server.NewDatabase(ctx)
	require.NoError(t, err)
	pool, err := pgxpool.New(ctx, db.DirectURL) // a pooler would make the outage a silence, which has its own test
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	r := newRig(t, pool, loopback)
	r.deliver(overdrawn...)

	require.NoError(t, server.Stop(ctx))
	require.False(t, r.monitor.look(ctx))
	b := open(t, chromium, r.Console, "")
	b.sees("The database can't be reached.", "how things stood at", "below 0")
	b.click("Events")
	b.until(`document.querySelector("main").innerText === ""`)
	b.sees("The database can't be reached.")

	require.NoError(t, server.Start(ctx))
	b.sees("Unsettled events", "A2")
	assert.True(t, evaluate[bool](b, `document.getElementById("problem").hidden`))
}
