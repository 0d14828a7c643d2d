package acceptance

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kgo"

	"flowbridge/engine"
	"flowbridge/internal/testbridge"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes/nodetest"
)

func TestJMSToKafkaExampleKeysEachTrade(t *testing.T) {
	activemq, kafka := testbroker.Shared(t, testbroker.ActiveMQ6), testbroker.Shared(t, testbroker.KafkaServer)
	provider := activemq.Provider(t)
	b := example(t, "jms-to-kafka", "ACTIVEMQ_URL="+provider.URL, "ACTIVEMQ_JARS="+filepath.Dir(provider.Jars[0]),
		"ACTIVEMQ_USER="+testbroker.User, "ACTIVEMQ_PASSWORD="+testbroker.Password, "KAFKA_URL="+kafka.URL(testbroker.Kafka))
	b.Start()
	b.AwaitRunning()
	activemq.JMS(t).Send(testbroker.Queue("TRADES"), testbroker.JMSMessage{
		Body: map[string]any{"account": "A-7", "qty": int32(100)}, CorrelationID: "corr:1", Properties: map[string]any{"desk": int16(3)},
	})
	fetches := kafka.Kafka(t, kgo.ConsumeTopics("trades")).PollFetches(nodetest.Within(t, nodetest.Patience))
	testbroker.Must(t, fetches.Err())
	got, headers := fetches.Records()[0], map[string]string{}
	for _, h := range got.Headers {
		headers[h.Key] = string(h.Value)
	}
	if string(got.Key) != "A-7" || string(got.Value) != `{"account":"A-7","qty":100}` || headers["desk"] != "3" || headers["flowbridge_correlation_id"] != "corr:1" {
		t.Errorf("got %s: %s, with %v", got.Key, got.Value, headers)
	}
	b.Stop()
}

func TestMQTTToRabbitExampleMissesNothingWhileItIsAway(t *testing.T) {
	mosquitto, rabbit := testbroker.Shared(t, testbroker.Mosquitto), testbroker.Shared(t, testbroker.RabbitMQ)
	b := example(t, "mqtt-to-rabbit", "MQTT_URL="+mosquitto.URL(testbroker.MQTT), "RABBIT_URL="+rabbit.URL(testbroker.AMQP))
	b.Start()
	b.AwaitRunning()
	b.Stop()
	host, port, _ := net.SplitHostPort(mosquitto.Addr(testbroker.MQTT))
	output, err := exec.Command("mosquitto_pub", "-V", "311", "-h", host, "-p", port, "-u", testbroker.User, "-P", testbroker.Password,
		"-q", "1", "-t", "sensors/boiler-2/reading", "-m", `{"celsius":71.50}`).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	b.Start()
	if got := dialRabbit(t, rabbit).receive("readings"); string(got.Body) != `{"celsius":71.50,"sensor":"boiler-2"}` || got.DeliveryMode != 2 {
		t.Errorf("got %s in %+v", got.Body, got)
	}
	b.Stop()
}

const streamLength = 6000

func numberedBody(n int) []byte { return fmt.Appendf(nil, `{"n":%d,"pad":""}`, n) }

// streamFlow takes a URL, the flow's delivery, and the source's and the sink's settings.
// The throttle keeps the run from ending before the faults do.
const streamFlow = `
connections: {broker: {url: %q, heartbeat: 3s}}
delivery: %s
in_flight: {messages: 200}
nodes:
  - source: {connection: broker, %s}
  - throttle: 1000/s
  - sink: {connection: broker, %s}
`

// survive kills the engine, restarts the server, and kills the engine again, each while messages move.
func survive(t *testing.T, b *testbridge.Bridge, restart func()) {
	t.Helper()
	var before int64
	crash := func() {
		b.Kill()
		b.Start()
		before = 0
	}
	for _, fault := range []func(){crash, func() {
		restart()
		before = b.Status()[0].Nodes[2].Out
	}, crash} {
		b.Await("flow", "to move messages", func(s engine.FlowStatus) bool { return s.Nodes[2].Out >= before+250 })
		fault()
	}
}

// expectAll reads until every message has come, first arrivals in order.
func expectAll(t *testing.T, b *testbridge.Bridge, mostRepeats int, next func() []byte) {
	t.Helper()
	got := arrivals{t: t}
	for got.last < streamLength {
		got.add(numberOf(next()))
	}
	t.Logf("%d messages arrived in order, with %d repeats", got.last, got.repeats)
	if got.repeats > mostRepeats {
		t.Errorf("%d messages were repeated, want at most %d", got.repeats, mostRepeats)
	}
	b.Stop()
	if dead := b.Command("dead", "export", "--all"); dead != "" || strings.Contains(b.Log(), testbroker.Password) {
		t.Errorf("there are dead letters, or the log shows the password:\n%s\n%s", dead, b.Log())
	}
}

// Each kill may repeat one window. A restart may repeat one at the sink, and one from the source.
const windowsInDoubt = 4 * 200

func TestKafkaLosesNothingWhenItAndTheEngineAreKilled(t *testing.T) {
	t.Parallel()
	kafka := testbroker.Private(t, testbroker.KafkaServer, testbroker.Options{})
	b := testbridge.Run(t, streamFlow, kafka.URL(testbroker.Kafka), "at-least-once", "topic: in", "topic: out")
	records := make([]*kgo.Record, streamLength)
	for i := range records {
		records[i] = &kgo.Record{Topic: "in", Value: numberedBody(i + 1)}
	}
	testbroker.Must(t, kafka.Kafka(t).ProduceSync(t.Context(), records...).FirstErr())
	survive(t, b, func() {
		kafka.Kill()
		b.Await("flow", "to wait", func(s engine.FlowStatus) bool { return s.State == engine.Waiting })
		testbroker.Must(t, kafka.Start())
	})
	reader := kafka.Kafka(t, kgo.ConsumeTopics("out"))
	expectAll(t, b, windowsInDoubt, func() []byte {
		fetches := reader.PollRecords(nodetest.Within(t, 2*nodetest.Patience), 1)
		testbroker.Must(t, fetches.Err())
		return fetches.Records()[0].Value
	})
}

func TestMQTTLosesNothingWhenItRestartsAndTheEngineIsKilled(t *testing.T) {
	t.Parallel()
	mosquitto := testbroker.Private(t, testbroker.Mosquitto, testbroker.Options{Config: []string{"max_queued_messages 0"}})
	mosquitto.MQTTSession(t, "far-end").Subscribe("out").Close()
	b := testbridge.Run(t, streamFlow, mosquitto.URL(testbroker.MQTT), "at-least-once", "topic: in, durable: d", "topic: out")
	b.Stop()
	writer := mosquitto.MQTT(t)
	for n := range streamLength {
		writer.Publish(&paho.Publish{Topic: "in", QoS: 1, Payload: numberedBody(n + 1)})
	}
	b.Start()
	survive(t, b, func() { testbroker.Must(t, mosquitto.Restart()) })
	reader := mosquitto.MQTTSession(t, "far-end")
	expectAll(t, b, windowsInDoubt, func() []byte { return nodetest.Await(t, "a message", reader.Received).Payload })
}

func TestAPausedMQTTFlowOutlastsMosquittosQueue(t *testing.T) {
	t.Parallel()
	mosquitto := testbroker.Private(t, testbroker.Mosquitto, testbroker.Options{})
	b := testbridge.Run(t, `{connections: {m: %q}, nodes: [{source: {connection: m, topic: in, durable: d}}, {sink: discard}]}`, mosquitto.URL(testbroker.MQTT))
	b.Command("pause", "flow")
	writer := mosquitto.MQTT(t)
	for range streamLength {
		writer.Publish(&paho.Publish{Topic: "in", QoS: 1, Payload: make([]byte, 5000)})
	}
	b.Command("resume", "flow")
	b.Await("flow", "to deliver each message", func(s engine.FlowStatus) bool { return s.Nodes[1].Out == streamLength })

	b.Command("pause", "flow")
	b.Command("unsubscribe", "flow/source")
	b.Command("resume", "flow")
	b.AwaitRunning()
	if notices := b.Status()[0].Nodes[0].Notices; len(notices) > 0 {
		t.Errorf("got %v", notices)
	}
}

func TestARequestOnAnMQTTTopicIsAnswered(t *testing.T) {
	t.Parallel()
	mosquitto := testbroker.Private(t, testbroker.Mosquitto, testbroker.Options{})
	service, asker := mosquitto.MQTT(t).Subscribe("service"), mosquitto.MQTT(t).Subscribe("answers")
	testbridge.Run(t, `{connections: {m: %q}, nodes: [{source: {connection: m, topic: in}}, {request: {connection: m, topic: service}}, {sink: reply}]}`,
		mosquitto.URL(testbroker.MQTT))
	asker.Publish(&paho.Publish{Topic: "in", QoS: 1, Payload: []byte("why?"), Properties: &paho.PublishProperties{ResponseTopic: "answers"}})
	asked := nodetest.Await(t, "the request", service.Received).Properties
	service.Publish(&paho.Publish{Topic: asked.ResponseTopic, QoS: 1, Payload: []byte("because"), Properties: &paho.PublishProperties{CorrelationData: asked.CorrelationData}})
	if got := nodetest.Await(t, "the answer", asker.Received); string(got.Payload) != "because" {
		t.Errorf("got %q", got.Payload)
	}
}

func TestJetStreamLosesNothingWhenItRestartsAndTheEngineIsKilled(t *testing.T) {
	for delivery, mostRepeats := range map[string]int{"at-least-once": windowsInDoubt, "exactly-once": 0} {
		t.Run(delivery, func(t *testing.T) {
			t.Parallel()
			server := testbroker.Private(t, testbroker.NATSServer, testbroker.Options{})
			b := testbridge.Run(t, streamFlow, server.URL(testbroker.NATS), delivery,
				"queue: in, nats: {ack_wait: 2s}, unique_id: vendor.nats_sequence", "queue: out")
			b.Stop()
			js := server.NATS(t)
			for n := range streamLength {
				_, err := js.Publish(t.Context(), "in", numberedBody(n+1))
				testbroker.Must(t, err)
			}
			b.Start()
			survive(t, b, func() { testbroker.Must(t, server.Restart()) })
			js = server.NATS(t)
			stream, err := js.StreamNameBySubject(t.Context(), "out")
			testbroker.Must(t, err)
			reader, err := js.CreateConsumer(t.Context(), stream, jetstream.ConsumerConfig{Durable: "far-end", AckWait: time.Hour, MaxAckPending: -1})
			testbroker.Must(t, err)
			messages, err := reader.Messages()
			testbroker.Must(t, err)
			defer messages.Stop()
			expectAll(t, b, mostRepeats, func() []byte {
				m, err := messages.Next(jetstream.NextMaxWait(nodetest.Patience))
				testbroker.Must(t, err)
				return m.Data()
			})
		})
	}
}

func TestASubscriptionIsMadeAgainOnAWipedServer(t *testing.T) {
	for protocol, kind := range map[testbroker.Protocol]testbroker.Kind{testbroker.MQTT: testbroker.Mosquitto, testbroker.NATS: testbroker.NATSServer} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			server := testbroker.Private(t, kind, testbroker.Options{})
			b := testbridge.Run(t, `{connections: {broker: %q}, nodes: [source: {connection: broker, topic: in, durable: d}, sink: discard]}`, server.URL(protocol))
			testbroker.Must(t, server.Wipe())
			b.Await("flow", "to wait", func(s engine.FlowStatus) bool { return s.State == engine.Waiting })
			testbroker.Must(t, server.Start())
			b.AwaitRunning()
			if protocol == testbroker.MQTT {
				server.MQTT(t).Publish(&paho.Publish{Topic: "in", QoS: 1})
			} else {
				_, err := server.NATS(t).Publish(t.Context(), "in", nil)
				testbroker.Must(t, err)
			}
			b.Await("flow", "to deliver the message", func(s engine.FlowStatus) bool { return s.Nodes[1].Out == 1 })
			b.Stop()
		})
	}
}
