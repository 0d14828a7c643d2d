package flows

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"flowbridge/internal/expression"
	"flowbridge/internal/message"
	"flowbridge/nodes"
	"flowbridge/schema"
)

// drawing shows each node as id>route|route!error-target.
func drawing(flow *Flow) string {
	var parts []string
	for _, node := range flow.Nodes {
		var routes []string
		for _, route := range node.To {
			var ids []string
			for _, next := range route {
				ids = append(ids, next.ID)
			}
			routes = append(routes, strings.Join(ids, ","))
		}
		part := strings.TrimSuffix(node.ID+">"+strings.Join(routes, "|"), ">")
		if node.OnError.To != nil {
			part += "!" + node.OnError.To.ID
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

func TestGraphs(t *testing.T) {
	const templates = `
templates:
  two: {nodes: [filter: true, filter: true]}
  inputs: {nodes: [source: in, source: in]}
  nest: {nodes: [use: two, {id: last, filter: true}]}
  divert:
    params: {to: {}}
    nodes: [route: [{when: true, to: "{{ params.to }}"}, {to: rest}], {id: rest, filter: true}]
  around:
    params: {steps: {type: array}}
    nodes: [source: in, "{{ params.steps }}", sink: out]
`
	for text, want := range map[string]string{
		`nodes: [source: in, source: in, filter: true, filter: true, sink: out]`:                  "source>filter source-2>filter filter>filter-2 filter-2>sink sink",
		`nodes: [{source: in, to: [a, sink]}, source: in, {id: a, sink: out}, sink: out]`:         "source>a,sink source-2>a a sink",
		`nodes: [source: in, filter: true, {id: filter, sink: out}]`:                              "source>filter-2 filter-2>filter filter",
		`nodes: [source: in, use: inputs, sink: out]`:                                             "source>sink inputs/source>sink inputs/source-2>sink sink",
		`nodes: [source: in, {id: n, use: nest}, sink: out]`:                                      "source>n/two/filter n/two/filter>n/two/filter-2 n/two/filter-2>n/last n/last>sink sink",
		`nodes: [source: in, {use: divert, with: {to: rest}}, sink: out, {id: rest, sink: out}]`:  "source>divert/route divert/route>rest|divert/rest divert/rest>sink sink rest",
		"use: around\nwith: {steps: [filter: true]}":                                              "source>filter filter>sink sink",
		"use: bridge\nwith: {from: in, to: {connection: local, queue: a}}":                        "source>sink sink",
		`nodes: [source: in, {use: stamp, with: {origin: a}}, use: copy-vendor, sink: out]`:       "source>stamp/map stamp/map>copy-vendor/map copy-vendor/map>sink sink",
		"on_error: {then: {to: e}}\nnodes: [source: in, sink: out, {id: e, use: two}, sink: out]": "source>sink!e/filter sink!e/filter e/filter>e/filter-2 e/filter-2>sink-2 sink-2",
	} {
		same(t, drawing(good(t, load(templates+text))), want)
	}
}

func TestFlowSettings(t *testing.T) {
	plain := good(t, load(`nodes: [source: in, sink: out]`))
	same(t, fmt.Sprint(plain.Name, plain.Window, plain.WindowBytes, plain.Nodes[1].OnError), fmt.Sprint("flow", DefaultWindow, DefaultWindowBytes, DefaultOnError))
	flow := good(t, load(`
name: größe
delivery: at-most-once
order: strict
in_flight: {messages: "${N}", bytes: 1KiB}
on_error: {retry: 2s, then: pause}
nodes: [{source: in, on_error: drop}, {sink: out, on_error: {retry: []}}]`))
	same(t, fmt.Sprintln(flow.Name, flow.Delivery, flow.StrictOrder, flow.Window, flow.WindowBytes), "größe at-most-once true 7 1024\n")
	same(t, fmt.Sprint(flow.Nodes[0].OnError, flow.Nodes[1].OnError), "{[2s] drop <nil>} {[] pause <nil>}")
}

func TestDestinations(t *testing.T) {
	m := &message.Message{Body: []byte(`{"x":"b"}`)}
	for queue, want := range map[string]string{
		`a.${QUEUE}.{{ body.x }}`:          "a.orders.b",
		`${NOPE:-x}${EMPTY:-y}${EMPTY}`:    "xy",
		`$${QUEUE}`:                        "${QUEUE}",
		`${TRICK}`:                         "{{ body.x }}${N}",
		`{{ vars.trick }}`:                 "{{ body.x }}${N}",
		`{{ {"k": {"j": "}}"}}.k.j }}`:     "}}",
		`{{ vars.t[body.x] }}{{ vars.n }}`: "seven7",
	} {
		flow := good(t, load(`{vars: {trick: "${TRICK}", n: "${N}", t: {b: seven}}, nodes: [source: in, sink: {connection: local, queue: '`+queue+`'}]}`))
		address, err := flow.Nodes[1].Sink.Address(new(expression.Run), m)
		must(t, err)
		same(t, address.Name, want)
	}
}

func TestParametersKeepTheirScopeAndType(t *testing.T) {
	flow := good(t, load(`
templates:
  inner:
    params: {n: {default: 100}, when: {type: string}}
    nodes: [filter: "{{ params.when }}"]
  outer:
    params: {n: {type: integer}, name: {type: string}, note: {type: string, default: null}}
    nodes:
      - source: {connection: local, queue: "{{ params.name }}.in"}
      - {use: inner, with: {when: params.n == 7}}
      - sink: {connection: local, queue: "{{ params.name }}"}
use: outer
with: {n: "${N}", name: "${TRICK}"}`))
	same(t, flow.Nodes[0].Source.Name, "local queue {{ body.x }}${N}.in")
	result, err := flow.Nodes[1].Step.Apply(new(expression.Run), &message.Message{})
	same(t, err == nil && result.Message != nil, true)
	address, err := flow.Nodes[2].Sink.Address(new(expression.Run), &message.Message{})
	must(t, err)
	same(t, address.Name, testEnvironment["TRICK"])
}

func TestConnections(t *testing.T) {
	result := load(`
connections:
  a: mq://me:p%40ss@host/vhost
  b: {url: [mqs://x:y@one, "mqs://[::1]:9"], username: me, password: 007, heartbeat: 3s, tls: {server_name: mq}}
  c: local
  d: local://other`)
	var got []string
	for _, c := range result.Connections {
		line := fmt.Sprint(c.Connector.Name, " ", c.Username, ":", string(c.Password), " ", c.Heartbeat)
		for _, server := range c.Servers {
			if line += " " + server.URL.String(); server.TLS != nil {
				line += "+" + server.TLS.ServerName
			}
		}
		got = append(got, line)
	}
	same(t, rendered(result.Problems)+strings.Join(got, "\n"), `mq me:p@ss 10s mq://host:5000/vhost
mq me:007 3s mqs://one:5001+mq mqs://[::1]:9+mq
local : 10s local:
local : 10s local://other`)
}

func TestUnsetValuesAreListedAndNeverUsed(t *testing.T) {
	const text = `
connections:
  a: {url: "mqs://host:${PORT}", password: "${file:nowhere}", heartbeat: "${BEAT}", tls: {ca: ca.pem}}
  b: ${URL}
in_flight: {messages: "${MOST}"}
templates: {t: {params: {n: {type: integer}}, nodes: [filter: params.n > 1]}}
nodes:
  - source: {connection: b, queue: "${Q}"}
  - {use: t, with: {n: "${LEAST}"}}
  - sink: {connection: a, queue: a}`
	result := testLoader(true).LoadText("flow.yaml", []byte(text))
	flow := good(t, result)
	same(t, fmt.Sprint(result.Unset, flow.Window, len(result.Connections)), "[BEAT LEAST MOST PORT Q URL file:ca.pem file:nowhere] 1000 0")
	_, err := flow.Node("sink").Sink.Open(context.Background(), nodes.Link{})
	same(t, err, errUnset)
	same(t, len(load(text).Problems), len(result.Unset))
}

func TestFoldersAndImports(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "my flows")
	const flow = "nodes: [source: in, sink: out]"
	for name, text := range map[string]string{
		"a.YML":            "import: [shared/lib.yaml, lib.yaml]\nvars: {v: own}\nnodes: [source: in, use: send]",
		"é.json":           `{"$schema": "x", "flows": {"b": {"nodes": [{"source": "in"}, {"sink": "out"}]}}}`,
		"lib.yaml":         "import: shared/lib.yaml",
		"shared/lib.yaml":  "vars: {v: lib}\nconnections: {c: {url: mq://h, password: '${file:pw}'}}\ntemplates: {send: {nodes: [sink: {connection: c, queue: '{{ vars.v }}'}]}}",
		"shared/pw":        "hunter2 \r\n  \r\n",
		"shared/flow.yaml": flow, ".hidden.yaml": flow, "a.test.yaml": flow, "a.schema.json": "{", "a.yaml~": flow, "sub.yaml/x": "",
	} {
		write(t, filepath.Join(folder, name), text)
	}
	result := testLoader(false).Load(folder, filepath.Join(folder, "a.YML"))
	sink := good(t, result).Node("send/sink")
	same(t, fmt.Sprintln(len(result.Flows), len(result.Connections), len(result.Notes), sink.Sink.Name, sink.Target, string(sink.Connection.Password)), "2 1 2 c queue own c queue hunter2\n")

	write(t, filepath.Join(folder, "b.yaml"), flow)
	write(t, filepath.Join(folder, "lib.yaml"), "vars: {v: other}")
	write(t, filepath.Join(folder, "c.yaml"), "import: [shared/lib.yaml, lib.yaml]\n"+flow)
	result = testLoader(false).Load(folder)
	same(t, len(result.Flows), 2)
	for _, want := range []string{"two imports define the var `v`", "there is already a flow named `b`"} {
		same(t, strings.Contains(rendered(result.Problems), want), true)
	}
}

func TestFingerprintsFollowMeaning(t *testing.T) {
	const text = `
connections: {c: mq://one, unused: mq://two}
vars: {least: 1, unused: 2}
nodes: [source: {connection: c, queue: orders}, filter: body.n > vars.least, sink: {connection: local, queue: b}] # note`
	before := good(t, load(text))
	for _, test := range []struct{ old, new, want string }{
		{"# note", "# other\ndescription: new", ""},
		{"connection: c, queue: orders", `queue: orders, declare: true, connection: c`, ""},
		{"unused: 2", "unused: 3", ""},
		{"mq://two", "mq://three", ""},
		{"least: 1", "least: 2", "flow filter"},
		{"mq://one", "mq://u:new@one", "flow source"},
		{"queue: orders", "queue: orders, unique_id: body.id", "flow"},
		{"queue: b", "queue: c", "flow sink"},
		{"# note", "\non_error: drop", "flow"},
		{"# note", "\nin_flight: {messages: 5}", "flow"},
	} {
		after, changed := good(t, load(strings.Replace(text, test.old, test.new, 1))), []string{}
		if after.Fingerprint != before.Fingerprint {
			changed = append(changed, "flow")
		}
		for i, node := range after.Nodes {
			if node.Fingerprint != before.Nodes[i].Fingerprint {
				changed = append(changed, node.ID)
			}
		}
		same(t, test.new+": "+strings.Join(changed, " "), test.new+": "+test.want)
	}
}

func TestReplyUnderExactlyOnce(t *testing.T) {
	flow := good(t, load(`{delivery: exactly-once, nodes: [source: {connection: local, queue: a}, map: {properties: {at: now()}}, sink: reply]}`))
	request, run := &message.Message{Headers: message.Headers{MessageID: "m1", ReplyTo: "back"}}, new(expression.Run)
	id, _ := run.Eval(flow.Nodes[0].UniqueID, request)
	same(t, id, "m1")

	plan := flow.Node("sink").Sink
	_, err := plan.Address(run, &message.Message{})
	same(t, err != nil, true)
	address, _ := plan.Address(run, request)
	sink, _ := plan.Open(context.Background(), nodes.Link{})
	endpoint := sink.(replies).Sink.(openedSink).endpoint
	same(t, endpoint.Replies && endpoint.ExactlyOnce, true)
	sent = nil
	_, err = sink.Send(context.Background(), []nodes.Delivery{{Message: request, Address: address}})
	must(t, err)
	same(t, sent[0].Address.Name, "back")
	same(t, sent[0].Message.Headers, message.Headers{MessageID: "m1", CorrelationID: "m1"})
	same(t, request.Headers.ReplyTo, "back")
}

func TestPlansOutsideAFlow(t *testing.T) {
	e := nodes.Endpoint{Connection: load(`connections: {c: mq://host}`).Connections[0], Queue: schema.Text{Value: &schema.Value{Kind: schema.String, Text: "q"}}}
	plan, err := PlanSink(e)
	must(t, err)
	sink, _ := plan.Open(context.Background(), nodes.Link{})
	same(t, plan.Name+" "+sink.(openedSink).endpoint.Own.(*brokerSettings).Exchange, "c queue q main")
	e.Selector = "a = 1"
	_, err = PlanSource(e)
	same(t, fmt.Sprint(err), "`mq` cannot honour `selector` on a source; use a filter")
}

func TestExpansionIsBounded(t *testing.T) {
	chain := func(levels int, body string) string {
		text := "templates:\n  t0: {params: {p: {}}, nodes: [filter: true]}\n"
		for i := range levels {
			text += fmt.Sprintf("  t%d: {params: {p: {}}, nodes: [%s]}\n", i+1, strings.ReplaceAll(body, "PREVIOUS", fmt.Sprint("t", i)))
		}
		return text + fmt.Sprintf("nodes: [source: in, {use: t%d, with: {p: x}}, sink: out]", levels)
	}
	const p = `"{{ params.p }}"`
	for text, want := range map[string]string{
		chain(40, `{use: PREVIOUS, with: {p: 1}}`):                                         "nested deeper than the limit",
		chain(30, `{use: PREVIOUS, with: {p: 1}}, {use: PREVIOUS, with: {p: 1}}`):          "limit of 10000 nodes",
		chain(30, `{use: PREVIOUS, with: {p: [`+strings.Repeat(p+",", 9)+`]}}`):            "limit of 32 MiB",
		chain(30, `{use: PREVIOUS, with: {p: "`+strings.Repeat("{{ params.p }}", 9)+`"}}`): "limit of",
	} {
		started := time.Now()
		if got := rendered(load(text).Problems); !strings.Contains(got, want) {
			t.Errorf("want %q, got\n%.2000s", want, got)
		}
		t.Log(want, time.Since(started))
	}
}

func manyFlows(count int) string {
	var text strings.Builder
	text.WriteString("connections: {c: mq://host}\nflows:\n")
	for i := range count {
		fmt.Fprintf(&text, `  f%d:
    nodes:
      - source: {connection: c, queue: in%[1]d}
      - filter: body.qty > %[1]d
      - map: {properties: {total: body.qty * body.price + %[1]d}}
      - sink: {connection: c, queue: "out.{{ body.region }}"}
`, i)
	}
	return text.String()
}

func BenchmarkLoad(b *testing.B) {
	for _, count := range []int{1, 1000, 10_000} {
		text := manyFlows(count)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				if got := len(load(text).Flows); got != count {
					b.Fatal(got)
				}
			}
		})
	}
}

func TestAnUnusedTemplateMayLeanOnItsUse(t *testing.T) {
	result := load(`
templates:
  open:
    params: {when: {}, steps: {}, to: {}, n: {}, table: {}}
    nodes:
      - filter: "{{ params.when }}"
      - "{{ params.steps }}"
      - filter: params.n > 1 and vars.theirs and xpath("/o:a") == "1"
      - filter: params.n
      - split: params.table.list
      - map: {headers: {priority: params.n * 2}, properties: "{{ params.table }}", remove: ["body.{{ params.to }}"]}
      - route: [{when: params.n, to: "{{ params.to }}"}, {to: outside}]
      - use: theirs
      - sink: {connection: theirs, queue: "${UNSET}.{{ params.table.name }}"}
`)
	same(t, rendered(result.Problems), "")
}
