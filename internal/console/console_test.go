package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"flowbridge/engine"
	"flowbridge/internal/testbroker"
)

const orders = `
connections:
  unused: amqp://bridge:hunter22@127.0.0.1/
nodes:
  - source: {connection: local, queue: in}
  - id: price
    map: {body: {total: body.qty * 2}}
  - sink: {connection: local, queue: out}
`

func TestAnOperatorMendsAFailure(t *testing.T) {
	b := open(t, orders)
	b.fill("token", "wrong"+kb.Enter)
	b.find("[role=alert]", "missing or wrong")
	b.signIn(token)

	b.press("Pause orders")
	b.find(".flows .state", "paused")
	b.bridge.Await("orders", "to be paused", func(s engine.FlowStatus) bool { return s.State == engine.Paused })

	b.visit("/flows/orders")
	b.find(".node", "price")
	b.bridge.Save("orders.yaml", "%s", strings.Replace(orders, "map:", "mapp:", 1))
	b.find(".diagnostic", "mapp")
	b.bridge.Save("orders.yaml", "%s", strings.Replace(orders, "  - sink", "  - {id: positive, filter: body.total > 0}\n  - sink", 1))
	b.find(".node", "positive")
	b.find("main:not(:has(.diagnostic))", "1 reload")
	b.press("Resume orders")

	b.send(`{"body":{"id":1,"qty":"one"}}`)
	b.send(`{"properties":{"desk":{"$int32":3},"big":{"$int64":"9007199254740995"},"whole":2.0,"7":"a,","#7":"b"},"body":{"id":9007199254740993,"qty":"two"}}`)
	b.find(".node", "2 failed")
	b.press("Review and replay")
	b.find("h2", "2 letters")
	b.fill("where", `body.qty == "two"`+kb.Enter)
	b.find(".letters tbody:not(:has(tr + tr))", `"two"`)
	b.press("does not apply")
	b.find("dialog .code", `"id": 9007199254740993`)
	b.find("dialog tr", "desk3int32")

	b.press("Edit and replay")
	b.fill("body", `{"id":9007199254740993,"qty":2}`)
	b.press("Preview")
	b.find(".preview", "delivered")
	b.press("Replay")
	b.find("dialog .notice.good", "1 replayed")
	b.press("Done")
	b.find("main", "No letter matches")

	const arrived = `{"id":9007199254740993,"qty":2,"total":4}`
	b.visit("/queues?queue=out")
	b.find("td", arrived)
	got := b.bridge.Command("queue", "browse", "local", "out")
	if !strings.Contains(got, fmt.Sprintf("%q", arrived)) || !strings.Contains(got, `{"desk":{"$int32":3},"big":{"$int64":"9007199254740995"},"whole":{"$float64":2},"7":"a,","#7":"b"}`) {
		t.Errorf("the queue holds %s", got)
	}
	b.press("Audit trail")
	b.find("tr", "console@127.0.0.1edit")

	b.bridge.Stop()
	b.find("[role=alert]", "The engine does not answer")
	b.bridge.Start("--admin", strings.TrimPrefix(b.url, "http://"))
	b.find(".sidebar .state", "Live")
}

func TestQueuesAndDeadLettersAreHandledInBulk(t *testing.T) {
	b := open(t, orders)
	b.signIn(token)
	b.visit("/queues?queue=held")
	b.find("main", "This queue is empty")
	b.press("Send a message")
	b.fill("body", `{"qty":"7"}`)
	b.fill("rest", `{"properties": {"z": 1, "2": 2, "1": 3}}`)
	b.press("Send")
	b.press("Done")
	for _, verb := range []string{"Copy", "Copy", "Move"} {
		b.press(verb + " all")
		b.fill("destination", "in")
		b.press(verb)
		b.find("dialog .notice.good", "1 ")
		b.press("Done")
	}
	b.find("main", "This queue is empty")
	b.find("nav .tally", "3")

	b.press("Dead letters")
	folder := t.TempDir()
	_, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllow, DownloadPath: folder})
	testbroker.Must(t, err)
	b.press("Export all")
	want := b.bridge.Command("dead", "export", "--all")
	if !strings.Contains(want, `{"z":1,"2":2,"1":3}`) {
		t.Errorf("the properties have changed places in %s", want)
	}
	testbroker.Eventually(t, "the export that the command line gives", func() bool {
		got, _ := os.ReadFile(filepath.Join(folder, "dead-letters.jsonl"))
		return string(got) == want
	})

	b.evaluate(b.find("tbody input", "") + ".click()")
	b.press("Delete 1")
	b.press("Delete")
	b.press("Done")
	b.find("h2", "2 letters")
	b.press("Replay all")
	b.fill("set", "body.qty = int(body.qty)")
	b.press("Replay")
	b.find("dialog .notice.good", "2 replayed")
	b.press("Done")
	b.find("main", "No dead letters")

	b.visit("/queues?queue=out")
	b.find("td", `"total":14`)
	b.press("Delete all")
	b.press("Delete")
	b.find("dialog .notice.good", "2 deleted")
	b.press("Done")

	b.visit("/flows/orders?node=price")
	b.press("Try in the playground")
	b.find(".result", `"total": 500`)
	b.fill("map", "bodi: 1")
	b.find(".result", "map:1:1")
}

func TestDeletingAllSparesALetterThatWasNeverShown(t *testing.T) {
	b := open(t, orders)
	b.signIn(token)
	b.send(`{"body":"seen"}`)
	b.find("nav .tally", "1")
	b.press("Dead letters")
	b.find("h2", "1 letter")
	b.send(`{"body":"unseen"}`)
	b.find("nav .tally", "2")
	b.press("Delete all")
	b.press("Delete")
	b.find("dialog .notice.good", "1 deleted")
	b.press("Done")
	b.find(".letters code", "unseen")
}

func TestMessageContentStaysText(t *testing.T) {
	const markup = `<img src=x onerror=ran()><script>ran()</script>`                                   // running it would log an error
	b := open(t, strings.Replace(orders, "{body: {total: body.qty * 2}}", "{headers: properties}", 1)) // its error quotes the property's name
	b.signIn(token)
	shown := func(selector string) {
		t.Helper()
		b.find(selector, markup)
		if b.evaluate(`document.querySelector("main :is(img, script)")`) != "null" {
			t.Errorf("markup became elements beside %s", selector)
		}
		if page := b.evaluate("document.body.innerHTML + document.cookie + JSON.stringify(localStorage)"); strings.Contains(page, "hunter22") || strings.Contains(page, token) {
			t.Errorf("a secret is beside %s", selector)
		}
	}
	b.visit("/flows/orders?node=price")
	b.find("main", "Waiting for a message")
	envelope, err := json.Marshal(map[string]any{"properties": map[string]string{markup: markup}, "body": "a " + markup})
	testbroker.Must(t, err)
	testbroker.Eventually(t, "the tap to see a message", func() bool {
		b.send(string(envelope))
		return b.evaluate(`!!document.querySelector(".visit")`) == "true"
	})
	shown(".visit summary")
	shown(".notice")
	b.visit("/dead")
	shown(".letters a")
	b.visit("/dead?id=1")
	for _, selector := range []string{"dialog .notice", "dialog th", "dialog td", "dialog .code"} {
		shown(selector)
	}
	b.bridge.Command("pause", "orders", "--reason", markup)
	b.visit("/")
	b.find("td", "amqp://127.0.0.1")
	shown(".flows")
	b.visit("/audit")
	shown("td")
}

func TestOtherPagesAndLookersChangeNothing(t *testing.T) {
	b := open(t, orders)
	b.signIn(readToken)
	b.find("button:disabled", "Pause orders")
	b.press("Sign out")
	b.signIn(token)
	if cookie := b.evaluate("document.cookie"); cookie != "" {
		t.Errorf("a script can read %s", cookie)
	}

	// Another port is the same site, so the browser does send the cookie from there.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<p>another page") }))
	defer other.Close()
	b.do(chromedp.Navigate(other.URL))
	b.evaluate(fmt.Sprintf(`fetch("%s/api/v1/flows/orders/pause", {method: "POST", mode: "no-cors", credentials: "include"}).catch(String)`, b.url))
	if got := b.evaluate(fmt.Sprintf(`fetch("%s/api/v1/flows", {credentials: "include"}).then((r) => r.text(), String)`, b.url)); !strings.Contains(got, "Failed to fetch") {
		t.Errorf("another page read %s", got)
	}
	b.do(chromedp.Navigate(b.url))
	b.find(".flows .state", "running")
}
