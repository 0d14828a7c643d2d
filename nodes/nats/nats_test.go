package nats

import (
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	"flowbridge/internal/message"
	_ "flowbridge/internal/seeded"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
)

// A rig is the connector and a plain client, on the shared server. In settings, NAME stands for a new name.
type rig struct {
	nodetest.Suite
	t      *testing.T
	broker *testbroker.Broker
	js     jetstream.JetStream
	name   string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	broker := testbroker.Shared(t, testbroker.NATSServer)
	return &rig{nodetest.Suite{Connector: Connector, Connection: fmt.Sprintf("%q", broker.URL(testbroker.NATS))}, t, broker, broker.NATS(t), nodetest.Name()}
}

func (r *rig) fill(settings string) string {
	return "{connection: broker, " + strings.ReplaceAll(settings, "NAME", r.name) + "}"
}

func (r *rig) source(settings string) *nodetest.Source {
	return nodetest.OpenSource(r.t, r.PlanSource(r.t, r.fill(settings)))
}

func (r *rig) sink(settings string) *nodetest.Sink {
	return nodetest.OpenSink(r.t, r.PlanSink(r.t, r.fill(settings)))
}

func (r *rig) stream(config jetstream.StreamConfig) jetstream.Stream {
	config.Name, config.Subjects = r.name, []string{r.name, r.name + ".kept"}
	stream, err := r.js.CreateStream(r.t.Context(), config)
	testbroker.Must(r.t, err)
	return stream
}

func TestASlowFlowGetsOneCopy(t *testing.T) {
	r := newRig(t)
	const settings = "queue: NAME, nats: {ack_wait: 2s}"
	slow, other := r.source(settings), r.source(settings)
	r.sink("queue: NAME").Confirmed(nodetest.Text("slow"))
	held := slow.Take(1)
	if batch, _ := other.Next(nodetest.Within(t, 10*time.Second), 1); len(batch) > 0 {
		t.Fatal("the message was sent again")
	}
	slow.Finish(held)
	slow.Idle()
}

func TestOrderIsKeptAfterCrashes(t *testing.T) {
	r, sent := newRig(t), nodetest.Numbered(40)
	r.sink("queue: NAME").Confirmed(sent...)
	proxy := testbroker.NewProxy(t, r.broker.Addr(testbroker.NATS))
	r.Connection = fmt.Sprintf("%q", proxy.URL(testbroker.NATS))
	for _, count := range []int{20, 5, 30, 40} {
		source := r.source("queue: NAME, nats: {ack_wait: 1s}")
		nodetest.SameBodies(t, nodetest.Messages(t, source.Take(count)), sent[:count])
		proxy.Cut()
	}
}

func TestOrderIsKeptWhileTheServerHasADeadConnection(t *testing.T) {
	r, sent := newRig(t), nodetest.Numbered(3)
	sink, proxy := r.sink("queue: NAME"), testbroker.NewProxy(t, r.broker.Addr(testbroker.NATS))
	r.Connection = fmt.Sprintf("%q", proxy.URL(testbroker.NATS))
	const settings = "queue: NAME, nats: {ack_wait: 1s, consumer: c}"
	r.source(settings).Idle()
	testbroker.Eventually(t, "a pull request", func() bool {
		consumer, err := r.js.Consumer(t.Context(), nameFor(r.name), "c")
		return err == nil && consumer.CachedInfo().NumWaiting > 0
	})
	proxy.Strand()
	source := r.source(settings)
	sink.Confirmed(sent...) // the first goes to the dead connection
	nodetest.SameBodies(t, nodetest.Messages(t, source.Take(len(sent))), sent)
}

func TestAPullIsBoundedInBytes(t *testing.T) {
	r, sent := newRig(t), nodetest.Numbered(40)
	for _, m := range sent {
		m.Body = append(m.Body, make([]byte, 1<<20)...)
	}
	r.sink("queue: NAME").Confirmed(sent...)
	source := r.source("queue: NAME, nats: {consumer: c}")
	first, err := source.Next(nodetest.Within(t, nodetest.Patience), 500)
	testbroker.Must(t, err)
	var info *jetstream.ConsumerInfo
	testbroker.Eventually(t, "the end of the pull", func() bool {
		consumer, err := r.js.Consumer(t.Context(), nameFor(r.name), "c")
		testbroker.Must(t, err)
		info = consumer.CachedInfo()
		return info.NumWaiting == 0
	})
	if info.NumAckPending > 16 {
		t.Errorf("%d MiB were taken", info.NumAckPending)
	}
	nodetest.SameBodies(t, append(nodetest.Messages(t, first), source.Consume(len(sent)-len(first))...), sent)
}

func TestAPullThatItsBytesFillExactlyIsOver(t *testing.T) {
	r := newRig(t)
	stream := r.stream(jetstream.StreamConfig{})
	publish := func(size int) {
		_, err := r.js.Publish(t.Context(), r.name, make([]byte, size))
		testbroker.Must(t, err)
	}
	source := r.source("queue: NAME, nats: {consumer: c}")
	// What the server counts beside a body shows at a consumer with a name as long.
	twin, err := stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Name: "d"})
	testbroker.Must(t, err)
	publish(0)
	first, err := twin.Next()
	testbroker.Must(t, err)
	const parts = 4
	overhead := len(first.Subject()) + len(first.Reply())
	room := source.Source.(*puller).pullBytes() - (1+parts)*overhead
	for part := range parts {
		publish((room + part) / parts)
	}
	publish(0)
	for ctx, got := nodetest.Within(t, nodetest.Patience), 0; got < parts+2; {
		batch, err := source.Next(ctx, 100)
		testbroker.Must(t, err)
		got += len(batch)
	}
}

func TestLeftOversArePulledAlone(t *testing.T) {
	r := newRig(t)
	const settings = "queue: NAME, nats: {ack_wait: 1s, consumer: c}"
	sink, source := r.sink("queue: NAME"), r.source(settings)
	sink.Confirmed(nodetest.Text("left over"))
	source.Take(1)
	source.Stop()
	sink.Confirmed(nodetest.Numbered(10)...)
	batch, err := r.source(settings).Next(nodetest.Within(t, nodetest.Patience), 100)
	if err != nil || len(batch) != 1 {
		t.Errorf("the pull with no bound in bytes brought %d messages, and %v", len(batch), err)
	}
}

func TestASourceMissesNoPartOfItsSubject(t *testing.T) {
	r := newRig(t)
	r.sink("queue: NAME.eu")
	r.openFails(`queue: "NAME.*"`, "holds only")
	r.sink("queue: NAME.us")
	r.openFails(`queue: "NAME.*"`, "several streams")
}

func TestATopicIsConfirmedByAStreamThatIsMadeLater(t *testing.T) {
	r := newRig(t)
	sink := r.sink("topic: NAME")
	r.stream(jetstream.StreamConfig{MaxMsgs: 1, Discard: jetstream.DiscardNew})
	testbroker.Eventually(t, "the full stream's no", func() bool { return nodes.KindOf(sink.Deliver(nodetest.Text("a"))[0].Err) == nodes.KindOutage })
}

func TestACoreSubjectBesideAStreamNeedsNoAnswer(t *testing.T) {
	r, m := newRig(t), nodetest.Text("a")
	r.stream(jetstream.StreamConfig{})
	source := r.source("topic: NAME.loose")
	m.Headers.Type = "loose"
	r.sink(`topic: "NAME.{{ headers.type }}"`).Confirmed(m)
	if got := source.Consume(1)[0]; got.Headers.ReplyTo != "" {
		t.Errorf("it asks for a reply to %s", got.Headers.ReplyTo)
	}
}

func TestALookForStreamsThatRunsOutOfTimeChangesNothing(t *testing.T) {
	r, proxy := newRig(t), testbroker.NewProxy(t, testbroker.Shared(t, testbroker.NATSServer).Addr(testbroker.NATS))
	r.stream(jetstream.StreamConfig{})
	var slow atomic.Bool
	proxy.Tap(func() func([]byte) {
		return func(sent []byte) {
			if slow.Load() && strings.Contains(string(sent), "STREAM.INFO") {
				<-t.Context().Done()
			}
		}
	})
	r.Connection = fmt.Sprintf("%q", proxy.URL(testbroker.NATS))
	s := r.sink(`topic: "NAME.{{ headers.type }}"`).Sink.(*sink)
	slow.Store(true)
	s.lookedAt = time.Time{}
	if s.keepLooking(t.Context()); s.stores(r.name+".loose") || !s.stores(r.name+".kept") {
		t.Errorf("streams are taken to hold %q", s.streamed)
	}
}

func TestPatternsCoverSubjects(t *testing.T) {
	for pair, want := range map[string]bool{
		"a a": true, "a.* a.b": true, "a.> a.b.c": true, "> a": true, "a.* a.*": true, "a.> a.*": true,
		"a a.b": false, "a.b a": false, "a.> a": false, "a.* a.b.c": false, "a.b a.*": false, "a.* a.>": false,
	} {
		if pattern, subject, _ := strings.Cut(pair, " "); covers(pattern, subject) != want {
			t.Errorf("%s covers %s: %t", pattern, subject, !want)
		}
	}
}

func TestAnyPropertySurvivesAndNoneGivesOrders(t *testing.T) {
	r := newRig(t)
	r.stream(jetstream.StreamConfig{})
	source, sink := r.source("queue: NAME"), r.sink("queue: NAME")
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"a\r\nb: c", " a ", "\xff", "%41", "a/b", "Status", "Nats-Rollup", "Nats-Msg-Id", "all"}))
	rapid.Check(t, func(t *rapid.T) {
		sent := nodetest.Text("", message.Property{Name: text.Draw(t, "name"), Value: text.Draw(t, "value")})
		sink.Confirmed(sent)
		got := source.Consume(1)[0]
		if first := append(got.Properties, got.Vendor...)[:1]; !reflect.DeepEqual(first, sent.Properties) {
			t.Fatalf("got %q", first)
		}
	})
}

func TestAnotherClientsHeadersAreRead(t *testing.T) {
	r := newRig(t)
	r.stream(jetstream.StreamConfig{})
	_, err := r.js.PublishMsg(t.Context(), &nats.Msg{Subject: r.name, Header: nats.Header{"Nats-Msg-Id": {"7"}, "Status": {"404"}, "k": {"1", "2"}}})
	testbroker.Must(t, err)
	got := r.source("queue: NAME").Consume(1)[0]
	want := message.Properties{{Name: "Status", Value: "404"}, {Name: "k", Value: "1"}, {Name: "k", Value: "2"}}
	if h := got.Headers; !reflect.DeepEqual(got.Properties, want) || h.MessageID != "7" || h.DeliveryCount != 1 || h.Destination != r.name || h.Timestamp.IsZero() {
		t.Errorf("got %+v", got)
	}
}

func TestAFullStreamIsAnOutageEvenForATopic(t *testing.T) {
	r := newRig(t)
	r.stream(jetstream.StreamConfig{MaxMsgs: 1, MaxMsgSize: 100, Discard: jetstream.DiscardNew, Duplicates: 7 * time.Second})
	sink := r.sink("topic: NAME")
	got := sink.Deliver(nodetest.Text(strings.Repeat("x", 200)), nodetest.Text("fits"), nodetest.Text("one too many"))
	if nodes.KindOf(got[0].Err) != nodes.KindBadMessage || got[1].Verdict != nodes.Confirmed || nodes.KindOf(got[2].Err) != nodes.KindOutage {
		t.Errorf("got %+v", got)
	}
	if _, window := r.sink("queue: NAME").Sink.(nodes.Deduplicator).Remembers(); window != 7*time.Second {
		t.Errorf("it remembers for %v", window)
	}
}

func TestComputedSubjectsFailOnlyTheirOwnMessages(t *testing.T) {
	r := newRig(t)
	r.stream(jetstream.StreamConfig{})
	sent := nodetest.Numbered(99)
	for i, m := range sent {
		m.Headers.Type, m.Headers.AppID = []string{r.name, r.name, "denied"}[i%3], []string{"kept", "loose", fmt.Sprint(i)}[i%3]
	}
	for kind, confirmed := range map[string][]bool{"queue": {true, false, false}, "topic": {true, true, false}} {
		for i, d := range r.sink(kind + `: "{{ headers.type }}.{{ headers.app_id }}"`).Deliver(sent...) {
			if confirmed[i%3] != (d.Verdict == nodes.Confirmed) || !confirmed[i%3] && nodes.KindOf(d.Err) != nodes.KindRefusal {
				t.Fatalf("to a %s, delivery %d has verdict %d and the error %v", kind, i, d.Verdict, d.Err)
			}
		}
	}
}

func (r *rig) isOutage(err error, want string) {
	r.t.Helper()
	if nodetest.ErrorSays(r.t, err, want); nodes.KindOf(err) != nodes.KindOutage || strings.Contains(err.Error(), "marker") {
		r.t.Errorf("%v is no outage, or shows the password", err)
	}
}

func (r *rig) openFails(settings, want string) {
	r.t.Helper()
	link, _ := nodetest.NewLink()
	_, err := r.PlanSource(r.t, r.fill(settings)).Open(r.t.Context(), link)
	r.isOutage(err, want)
}

func TestWhatIsDeniedOrMissingIsAnOutage(t *testing.T) {
	r := newRig(t)
	sink := r.sink("topic: denied.a")
	r.isOutage(sink.Settle(t.Context(), sink.Batch(nodetest.Text("a"))), "Permissions Violation")
	r.openFails("topic: denied.a", "Permissions Violation")
	r.openFails("queue: NAME, declare: false", "stream not found")

	stream := r.stream(jetstream.StreamConfig{})
	_, err := stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "careless", AckPolicy: jetstream.AckNonePolicy})
	testbroker.Must(t, err)
	r.openFails("queue: NAME, nats: {consumer: careless}", "explicit")

	source, sink := r.source("queue: NAME"), r.sink("queue: NAME")
	source.Idle()
	testbroker.Must(t, r.js.DeleteStream(t.Context(), r.name))
	r.isOutage(nodetest.Await(t, "Link.Lost", source.Lost), "out of reach")
	r.isOutage(sink.Settle(t.Context(), sink.Batch(nodetest.Text("a"))), "did not store")
}

func TestASharedCoreSubjectGivesEachMessageToOneSource(t *testing.T) {
	r := newRig(t)
	sources := []*nodetest.Source{r.source("topic: NAME, shared: true"), r.source("topic: NAME, shared: true")}
	r.sink("topic: NAME").Confirmed(nodetest.Numbered(100)...)
	var got int
	for _, source := range sources {
		for batch := source.Take(1); len(batch) > 0; batch, _ = source.Next(nodetest.Within(t, time.Second), 100) {
			got += len(batch)
		}
	}
	if got != 100 {
		t.Errorf("got %d messages", got)
	}
}

func TestABacklogStaysInTheStream(t *testing.T) {
	r := newRig(t)
	stream := r.stream(jetstream.StreamConfig{})
	r.sink("queue: NAME").Confirmed(nodetest.Numbered(500)...)
	r.source("queue: NAME, nats: {consumer: c}").Take(30)
	consumer, err := stream.Consumer(t.Context(), "c")
	testbroker.Must(t, err)
	if taken := consumer.CachedInfo().NumAckPending; taken > 60 {
		t.Errorf("%d messages were taken", taken)
	}
}

func TestLoginsAndTLS(t *testing.T) {
	r := newRig(t)
	certs, secure := r.broker.TLS, strings.Replace(r.broker.URL(testbroker.NATS), "nats:", "natss:", 1)
	r.Connection = fmt.Sprintf("{url: %q, tls: {ca: %q, cert: %q, key: %q}}", secure, certs.CA, certs.ClientCert, certs.ClientKey)
	source := r.source("queue: NAME")
	r.Connection = fmt.Sprintf("{url: 'nats://%s', username: %s, password: %q}", r.broker.Addr(testbroker.NATS), testbroker.OtherUser, testbroker.OtherPassword)
	r.sink("queue: NAME").Confirmed(nodetest.Text("hi"))
	source.Consume(1)
	r.Connection = fmt.Sprintf("%q", secure)
	r.openFails("topic: a", "certificate")
	r.Connection = fmt.Sprintf("%q", strings.Replace(r.broker.URL(testbroker.NATS), "@", "x@", 1))
	r.openFails("topic: a", "Authorization")
}

func TestCoreSubjectsNeedNoJetStream(t *testing.T) {
	for name, c := range map[string]struct{ config, login, want string }{
		"it is off": {"jetstream: false\nauthorization {token: marker}", "password: marker", "JetStream is off"},
		"it is denied": {
			`authorization {users: [{user: u, password: marker, permissions: {publish: {deny: "$JS.>"}}}]}`, "username: u, password: marker", "Permissions Violation",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			server := testbroker.Private(t, testbroker.NATSServer, testbroker.Options{Config: []string{c.config}})
			r.Connection = fmt.Sprintf("{url: 'nats://%s', %s}", server.Addr(testbroker.NATS), c.login)
			source := r.source("topic: a")
			r.sink("topic: a").Confirmed(nodetest.Text("hi"))
			source.Consume(1)
			r.openFails("queue: a", c.want)
		})
	}
}
