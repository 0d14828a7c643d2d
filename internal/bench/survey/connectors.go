package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"flowbridge/internal/testbridge"
	"flowbridge/internal/testbroker"
)

// httpClients is how many requests are made at once, where more than one is.
const httpClients = 16

var brokerOptions = map[testbroker.Kind]testbroker.Options{
	testbroker.Mosquitto: {Config: []string{"max_queued_messages 0"}}, // or it drops a backlog
}

func connectorSubjects() []subject {
	const queue, topic = "queue: $QUEUE", "topic: $QUEUE"
	return []subject{
		{name: "generate", run: generate},
		{name: "file lines", run: throughFile("lines", asJSON)},
		{name: "file csv", run: throughFile("csv", asCSV)},
		{name: "file envelope", run: throughFile("envelope", asEnvelope)},
		{name: "file computed", share: 5, run: toComputedFiles},
		{name: "folder", run: fromFolder},
		{name: "folder of whole files", share: 50, run: throughWholeFiles},
		{name: "http source", share: 10, run: fromHTTP},
		{name: "http sink", share: 10, run: toHTTP},
		{name: "local queue", share: 2, run: throughBroker("local", "", queue, queue)},
		{name: "local topic", share: 2, run: throughBroker("local topic", "", topic, topic+", durable: survey")},
		{name: "local request", share: 5, run: askLocal},
		{name: "dead letters", share: 2, run: deadLetters},
		brokered(testbroker.RabbitMQ, testbroker.AMQP, 3, queue, queue),
		brokered(testbroker.RabbitMQ, testbroker.AMQP10, 3, queue, queue),
		brokered(testbroker.Artemis, testbroker.AMQP10, 10, queue, queue),
		brokered(testbroker.Artemis, testbroker.JMS, 5, queue, queue),
		brokered(testbroker.ActiveMQ6, testbroker.STOMP, 20, queue, queue),
		brokered(testbroker.KafkaServer, testbroker.Kafka, 2, topic, topic),
		brokered(testbroker.Mosquitto, testbroker.MQTT, 2, topic, topic+", durable: survey"),
		brokered(testbroker.NATSServer, testbroker.NATS, 2, queue, queue),
	}
}

func brokered(kind testbroker.Kind, protocol testbroker.Protocol, share int, sink, source string) subject {
	name := fmt.Sprintf("%s on %s", protocol, kind)
	return subject{name: name, broker: kind, share: share, run: throughBroker(name, protocol, sink, source)}
}

func between(source, sink string) string {
	return fmt.Sprintf("nodes: [{source: %s}, {sink: %s}]", source, sink)
}

// throughBroker fills a destination and then drains it. With no protocol, the broker is the local one.
// The messages have headers and properties, so a sink's figure includes reading their envelopes.
func throughBroker(name string, protocol testbroker.Protocol, sink, source string) func(*trial) {
	return func(t *trial) {
		connection := "local://"
		if protocol != "" {
			connection = testbridge.Connection(t, t.broker, protocol)
		}
		declared := "connections:\n  far: " + connection + "\n"
		drain := declared + between("{connection: far, "+source+"}", "stdout")
		if source != sink { // a subscription must be there first
			t.start(drain).stop()
		}
		sent := t.time(name+": sink", declared+between("{stdin: {}, format: envelope}", "{connection: far, "+sink+"}"), t.piped(asEnvelope))
		t.expect("dead letters", int(sent.DeadLettered), 0)
		t.time(name+": source", drain, backlog)
		t.expectOrders("stdout")
	}
}

func (t *trial) expectOrders(pattern string) {
	t.expectLines(pattern, t.count)
	t.expect("bytes in "+pattern, len(t.read(pattern)), len(t.orders(asJSON).lines))
}

func generate(t *trial) {
	t.write("flows/vars.yaml", fmt.Appendf(nil, "vars: {order: '%s'}", t.orders(asJSON).bodies()[0]))
	status := t.time("generate to discard", "import: vars.yaml\n"+between("{generate: {count: $COUNT, body: vars.order}}", "discard"), backlog)
	t.expect("discarded", int(status.Nodes[1].Out), t.count)
}

func throughFile(format string, input *layout) func(*trial) {
	return func(t *trial) {
		file := "{file: ../orders, format: " + format + "}"
		t.time("file "+format+": sink", between("{stdin: {}, format: "+format+"}", file), t.piped(input))
		t.time("file "+format+": source", between(file, "stdout"), backlog)
		t.expectLines("stdout", t.count)
	}
}

func toComputedFiles(t *trial) {
	t.time("file lines: sink to 200 files", between("stdin", `{file: "../out/{{ body.id % 200 }}.jsonl"}`), t.piped(asJSON))
	t.expectOrders("out/*")
}

func fromFolder(t *trial) {
	t.write("inbox/orders.jsonl", t.orders(asJSON).lines)
	t.timeFolder("folder: source, one file", "lines")
	t.expectOrders("stdout")
}

func throughWholeFiles(t *trial) {
	t.time("file whole: sink", between("stdin", `{file: "../inbox/{{ body.id }}.json", format: whole}`), t.piped(asJSON))
	t.timeFolder("folder: source, a file each", "whole")
	t.expectOrders("stdout")
}

// timeFolder shortens the wait for files to stand still, which would be all that is timed.
func (t *trial) timeFolder(row, format string) {
	t.time(row, between("{folder: {path: ../inbox, settle: 10ms}, format: "+format+"}", "stdout"), backlog)
}

func fromHTTP(t *trial) {
	bodies := t.orders(asJSON).bodies()
	post := func(clients int, answered *atomic.Int64) func(*process) {
		return func(*process) {
			var all errgroup.Group
			all.SetLimit(clients)
			for _, body := range bodies {
				all.Go(func() error {
					request, err := http.NewRequest(http.MethodPost, t.expand("http://$LISTEN/"), bytes.NewReader(body))
					if err != nil {
						return err
					}
					request.Header.Set("Content-Type", "application/json")
					reply, err := fetch(request)
					answered.Add(int64(len(reply)))
					return err
				})
			}
			t.must(all.Wait())
		}
	}
	const source = `{http: {listen: "$LISTEN", path: /}}`
	t.define("$LISTEN", t.freeAddress())
	var answered atomic.Int64
	t.time("http: source, 16 clients", between(source, "stdout"), post(httpClients, &answered))
	t.expectOrders("stdout")
	t.time("http: source and reply, 1 client", between(source, "reply"), post(1, &answered))
	t.expect("bytes answered", int(answered.Load())+t.count, len(t.orders(asJSON).lines))
}

func toHTTP(t *trial) {
	var received atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			received.Add(1)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"credit":250}`) // the count of lines shows a failure
	}))
	t.Cleanup(server.Close)
	t.define("$URL", server.URL)
	t.time("http: sink", between("stdin", `{http: {url: "$URL"}}`), t.piped(asJSON))
	t.time("http: sink, concurrency 16", between("stdin", `{http: {url: "$URL/{{ body.region }}"}, concurrency: 16}`), t.piped(asJSON))
	t.time("http: request", `nodes: [{source: stdin}, {request: {http: {url: "$URL"}, into: body.customer}}, {sink: stdout}]`, t.piped(asJSON))
	t.expectLines("stdout", t.count)
	t.expect("requests", int(received.Load()), 3*t.count)
}

func askLocal(t *trial) {
	t.write("flows/service.yaml", []byte(between("{connection: local, queue: service}", "reply")))
	t.time("local: request and reply", `nodes: [{source: stdin}, {request: {connection: local, queue: service}}, {sink: stdout}]`, t.piped(asJSON))
	t.expectOrders("stdout")
}

const failingFlow = `nodes: [{source: stdin}, {filter: body.missing > 0}, {sink: stdout}]`

func deadLetters(t *trial) {
	status := t.time("dead-lettering", failingFlow, t.piped(asJSON))
	t.expect("dead letters", int(status.DeadLettered), t.count)
}
