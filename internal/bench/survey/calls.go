package main

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"flowbridge/internal/admin"
	"flowbridge/internal/testbroker"
)

// A call is a command, the API request that does the same, or both. One that fails, fails its trial.
type call struct {
	command, request string
	// shows is a pattern that the output must match, once its commas are gone.
	shows string
	// lists says that the output names every order.
	lists bool
}

// everyOne is the last line of a job that did all that it was given. The API answers 200 even if some failed.
const everyOne = `((^|\n)|"succeeded":)$COUNT\b[^\n]*\s*$`

var deadCalls = []call{
	{command: "dead list", request: "GET /dead?limit=20", shows: `\b$COUNT\b`},
	{command: "dead list --where body.id==0", request: "GET /dead?where=body.id==0", shows: "timed"},
	{command: "dead show 1", request: "GET /dead/1", shows: "region"},
	{command: "dead export --all", request: `POST /dead/export {"all":true}`, lists: true},
	{command: "dead replay --all --set body.missing=1 --dry-run", request: `POST /dead/preview {"all":true,"edit":{"set":{"body.missing":"1"}}}`, shows: "delivered"},
	{command: "dead replay --all --set body.missing=1", request: `POST /dead/replay {"all":true,"edit":{"set":{"body.missing":"1"}}}`, shows: everyOne},
}

var deleteCalls = []call{{command: "dead delete --all", request: `POST /dead/delete {"all":true}`, shows: everyOne}}

var queueCalls = []call{
	{command: "queue send local a < orders", request: `POST /queues/send {"connection":"local","queue":"a","messages":[$MESSAGES]}`, shows: everyOne},
	{command: "queue browse local a", request: `POST /queues/browse {"connection":"local","queue":"a","all":true}`, lists: true},
	{command: "queue copy local a --all --to b", request: `POST /queues/copy {"connection":"local","queue":"a","all":true,"to":{"queue":"b"}}`, shows: everyOne},
	{command: "queue move local a --all --to c", request: `POST /queues/move {"connection":"local","queue":"a","all":true,"to":{"queue":"c"}}`, shows: everyOne},
	{command: "queue delete local b --where body.id==1", request: `POST /queues/delete {"connection":"local","queue":"b","where":"body.id==1"}`, shows: `\b1\b`},
	{command: "queue delete local c --all", request: `POST /queues/delete {"connection":"local","queue":"c","all":true}`, shows: everyOne},
	{command: "eval sum(body.items,.n) --body-file order", shows: `^\d+`},
	{request: `POST /playground {"map":"remove: [body.card]","message":$MESSAGE}`, shows: `"after"`},
}

var flowCalls = []call{
	{command: "status", request: "GET /flows", shows: "f$LAST"},
	{command: "status f0", request: "GET /flows/f0", shows: "running"},
	{command: "pause f0", request: "POST /flows/f0/pause {}", shows: "paused"},
	{command: "unsubscribe f0/source", request: `POST /subscriptions/delete {"flow":"f0","node":"source"}`},
	{command: "resume f0", request: "POST /flows/f0/resume {}"},
	{command: "tap timed --count 1", shows: "sequence"},
	{command: "audit", request: "GET /audit", shows: "resume"},
	{request: "GET /connections", shows: "local"},
	{request: "GET /openapi.json", shows: "/dead/replay"},
	{request: "GET /metrics", shows: "f$LAST"},
	{command: "validate flows"},
	{command: "graph flows", shows: "f$LAST"},
	{command: "test flows/many.test.yaml", shows: `\b$FLOWS\b`},
	{command: "schema", shows: "folder"},
	{command: "init new"},
}

func callSubjects() []subject {
	return []subject{
		{name: "calls dead", share: 10, run: calling(withDeadLetters, deadCalls)},
		{name: "calls dead delete", share: 10, run: calling(withDeadLetters, deleteCalls)},
		{name: "calls queue", share: 10, run: calling(withOrders, queueCalls)},
		{name: "calls store copy", broker: testbroker.PostgreSQL, share: 5, bodiless: true, run: copyStore},
		{name: "calls flows", bodiless: true, run: calling(withManyFlows, flowCalls)},
	}
}

func withDeadLetters(t *trial) *process {
	p := t.start(failingFlow)
	_, err := p.stdin.Write(t.orders(asJSON).lines)
	t.must(err)
	p.awaitEnded(t.count)
	return p
}

func withOrders(t *trial) *process {
	envelopes := t.orders(asEnvelope).bodies()
	t.define("$MESSAGES", string(bytes.Join(envelopes, []byte(","))))
	t.define("$MESSAGE", string(envelopes[0]))
	t.write("orders", t.orders(asJSON).lines)
	t.write("order", t.orders(asJSON).bodies()[0])
	return t.start(anchor)
}

func withManyFlows(t *trial) *process {
	t.count = t.scaled(200)
	t.define("$FLOWS", strconv.Itoa(t.count))
	t.define("$LAST", strconv.Itoa(t.count-1))
	flows, cases := []byte("flows:\n"), []byte("cases:\n")
	for n := range t.count {
		flows = fmt.Appendf(flows, `  f%d: {nodes: [{source: {connection: local, topic: t%[1]d, durable: d}}, {filter: body.qty > %[1]d},
    {map: {body: {total: body.qty * 2}}}, {id: out, sink: {connection: local, queue: q%[1]d}}]}`+"\n", n)
		cases = fmt.Appendf(cases, "  - {name: c%d, flow: f%[1]d, input: {body: {qty: %d}}, expect: [{sink: out, body: {qty: %[2]d, total: %d}}]}\n", n, n+1, 2*n+2)
	}
	t.write("flows/many.yaml", flows)
	t.write("flows/many.test.yaml", cases)
	start := time.Now()
	p := t.start(between("{generate: {every: 10ms}}", "discard"))
	t.recordCall("run", time.Since(start))
	return p
}

func copyStore(t *trial) {
	p := withDeadLetters(t)
	p.stop()
	database := t.broker.URL(testbroker.SQL) + "/postgres?sslmode=disable"
	call{shows: `\b$COUNT dead`}.time(t, "store copy", p.callCommand("store copy --store "+database))
}

// calling makes the commands, and then the requests, each on an engine that prepare has just set up.
func calling(prepare func(*trial) *process, calls []call) func(*trial) {
	return func(t *trial) {
		for _, byCommand := range []bool{true, false} {
			p := prepare(t)
			for _, c := range calls {
				if byCommand && c.command != "" {
					c.time(t, c.command, p.callCommand(c.command))
				} else if !byCommand && c.request != "" {
					c.time(t, c.request, p.callAPI(c.request))
				}
			}
			p.stop()
			t.must(os.RemoveAll(t.path(".flowbridge")))
		}
	}
}

func (c call) time(t *trial, row string, do func() ([]byte, error)) {
	start := time.Now()
	output, err := do()
	t.recordCall(row, time.Since(start))
	plain := bytes.ReplaceAll(output, []byte(","), nil)
	if shows := t.expand(c.shows); err != nil || !regexp.MustCompile(shows).Match(plain) {
		t.Fatalf("%s should succeed and show %s: %v\n%.500s", row, shows, err, output)
	}
	if c.lists {
		t.expect("orders from "+row, bytes.Count(output, []byte("card")), t.count)
	}
}

func (t *trial) recordCall(row string, took time.Duration) {
	t.record(callTable, "`"+row+"`", fmt.Sprintf("%s (%s)", figure(took.Seconds()*1000), humanize.Comma(int64(t.count))))
}

func (p *process) callCommand(line string) func() ([]byte, error) {
	line, input, redirected := strings.Cut(line, " < ")
	cmd := p.command(strings.Fields(line)...)
	if redirected {
		cmd.Stdin = bytes.NewReader(p.read(input))
	}
	return cmd.CombinedOutput
}

func (p *process) callAPI(line string) func() ([]byte, error) {
	method, rest, _ := strings.Cut(p.expand(line), " ")
	path, body, _ := strings.Cut(rest, " ")
	if path != "/metrics" {
		path = admin.Prefix + path
	}
	return func() ([]byte, error) { return p.ask(method, path, body) }
}
