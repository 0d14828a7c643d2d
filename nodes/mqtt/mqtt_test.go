package mqtt

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"pgregory.net/rapid"

	"flowbridge/internal/message"
	_ "flowbridge/internal/seeded"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
)

// A rig is the connector on a broker of its own.
type rig struct {
	nodetest.Suite
	t      *testing.T
	broker *testbroker.Broker
}

func newRig(t *testing.T, config ...string) *rig {
	t.Parallel()
	broker := testbroker.Private(t, testbroker.Mosquitto, testbroker.Options{Config: config})
	return &rig{nodetest.Suite{Connector: Connector, Connection: fmt.Sprintf("%q", broker.URL(testbroker.MQTT))}, t, broker}
}

func (r *rig) source(settings string, adjust ...func(*nodes.Link)) *nodetest.Source {
	return nodetest.OpenSource(r.t, r.PlanSource(r.t, "{connection: broker, "+settings+"}"), adjust...)
}

func (r *rig) sink(settings string) *nodetest.Sink {
	return nodetest.OpenSink(r.t, r.PlanSink(r.t, "{connection: broker, "+settings+"}"))
}

func TestFieldsAreMQTTsOwn(t *testing.T) {
	r := newRig(t)
	client, source := r.broker.MQTT(t).Subscribe("out"), r.source("topic: in/+")
	user := paho.UserProperties{{Key: "k", Value: "1"}, {Key: "a", Value: " é😀"}, {Key: "k", Value: "2"}}
	client.Publish(&paho.Publish{Topic: "in/7", QoS: 1, Payload: []byte("hi"), Properties: &paho.PublishProperties{
		ContentType: "x/y", PayloadFormat: new(byte(1)), CorrelationData: []byte{0xFF, 0}, ResponseTopic: "answers/7", MessageExpiry: new(uint32(600)), User: user,
	}})
	m := source.Consume(1)[0]
	if h := m.Headers; h.Destination != "in/7" || h.Key != "in/7" || h.ReplyTo != "topic://answers/7" || m.BodyType != message.Text {
		t.Errorf("got %+v", m)
	}
	r.sink("topic: out").Confirmed(m)
	got := nodetest.Await(t, "the message", client.Received).Properties
	if got.ContentType != "x/y" || *got.PayloadFormat != 1 || string(got.CorrelationData) != "\xff\x00" || got.ResponseTopic != "answers/7" ||
		*got.MessageExpiry > 600 || *got.MessageExpiry < 500 || !reflect.DeepEqual(got.User, append(user, paho.UserProperty{Key: "flowbridge_hops", Value: "1"})) {
		t.Errorf("got %+v", got)
	}
}

func TestAnyPropertyTextSurvives(t *testing.T) {
	r := newRig(t)
	source, sink := r.source("topic: a"), r.sink("topic: a")
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"a\nb", "\x00", "\xff", "\uffff%41", "\ufdd0", "\u0085", "flowbridge_escaped_x"}))
	rapid.Check(t, func(t *rapid.T) {
		sent := nodetest.Text("body", message.Property{Name: text.Draw(t, "name"), Value: text.Draw(t, "value")})
		sent.Headers.ContentType = text.Draw(t, "content type")
		sink.Confirmed(sent)
		if got := source.Consume(1)[0]; !reflect.DeepEqual(append(got.Properties, got.Vendor...), sent.Properties) || got.Headers.ContentType != sent.Headers.ContentType {
			t.Fatalf("got %q and %q", got.Properties, got.Headers.ContentType)
		}
	})
}

func TestSharedSubscriptionGivesEachMessageToOneMemberAndKeepsItsShare(t *testing.T) {
	r := newRig(t)
	member := func(id string) *nodetest.Source {
		return r.source("topic: jobs, durable: workers, shared: true, mqtt: {client_id: " + id + "}")
	}
	first, second := member("one"), member("two")
	r.sink("topic: jobs").Confirmed(nodetest.Numbered(10)...)
	first.Take(5)
	first.Stop()
	seen := map[string]bool{}
	for _, m := range append(second.Consume(5), member("one").Consume(5)...) {
		seen[string(m.Body)] = true
	}
	if second.Idle(); len(seen) != 10 {
		t.Errorf("got %v", seen)
	}
}

func TestAnotherTopicLeavesTheOldSubscriptionBehind(t *testing.T) {
	r := newRig(t)
	r.source("topic: a, durable: d").Stop()
	source := r.source("topic: b, durable: d")
	r.sink("topic: a").Confirmed(nodetest.Text("a"))
	r.sink("topic: b").Confirmed(nodetest.Text("b"))
	nodetest.SameBodies(t, source.Consume(1), []*message.Message{nodetest.Text("b")})
}

func TestARetainedMessageComesOnce(t *testing.T) {
	r := newRig(t)
	r.sink("topic: a, mqtt: {retain: true}").Confirmed(nodetest.Text("state"))
	source := r.source("topic: a, durable: d")
	source.Consume(1)
	source.Stop()
	r.source("topic: a, durable: d").Idle()
	r.source("topic: a").Idle()
}

func TestABacklogStaysInTheBrokerAndSyncGetsPastIt(t *testing.T) {
	r := newRig(t)
	s := r.source("topic: a, durable: d", func(link *nodes.Link) { link.WindowBytes = 1 << 20 })
	client := r.broker.MQTT(t)
	for i := range 60 {
		client.Publish(&paho.Publish{Topic: "a", QoS: byte(min(i%20, 1)), Payload: make([]byte, 100_000)})
	}
	time.Sleep(300 * time.Millisecond) // in which it must not read on
	inbox := s.Source.(*source).inbox
	inbox.mu.Lock()
	size := inbox.size
	inbox.mu.Unlock()
	if size > 400_000 {
		t.Errorf("%d bytes were read ahead", size)
	}
	s.Consume(45)
	testbroker.Must(t, s.Source.(nodes.Syncer).Sync(nodetest.Within(t, nodetest.Patience)))
	s.Consume(15)
}

func TestAForbiddenTopicIsAnOutageIfFixedAndARefusalIfComputed(t *testing.T) {
	rules := filepath.Join(t.TempDir(), "acl")
	testbroker.Must(t, os.WriteFile(rules, []byte("user "+testbroker.User+"\ntopic to/open\n"), 0o600))
	r, sent := newRig(t, "acl_file "+rules), nodetest.Numbered(100)
	for i, m := range sent {
		m.Headers.Type = []string{"open", "closed"}[i%2]
	}
	for i, d := range r.sink(`topic: "to/{{ headers.type }}"`).Deliver(sent...) {
		if i%2 == 0 && d.Verdict != nodes.Confirmed || i%2 == 1 && nodes.KindOf(d.Err) != nodes.KindRefusal {
			t.Fatalf("delivery %d has verdict %d and the error %v", i, d.Verdict, d.Err)
		}
	}
	if d := r.sink("topic: to/closed").Deliver(sent[0])[0]; nodes.KindOf(d.Err) != nodes.KindOutage {
		t.Errorf("got verdict %d and the error %v", d.Verdict, d.Err)
	}
}

func (r *rig) notices(source *nodetest.Source, want string) {
	r.t.Helper()
	if got := nodetest.Await(r.t, "a notice", source.Notices); !strings.Contains(got, want) {
		r.t.Errorf("the notice is %q", got)
	}
}

// drain consumes as the engine would, with another source when one asks for that.
func (r *rig) drain(source *nodetest.Source, count int) (got []*message.Message, last *nodetest.Source) {
	for ctx := nodetest.Within(r.t, nodetest.Patience); len(got) < count; {
		batch, err := source.Next(ctx, min(count-len(got), 500))
		if errors.Is(err, errResume) {
			source.Stop()
			source = nodetest.OpenSource(r.t, source.Plan)
			continue
		}
		testbroker.Must(r.t, err)
		got = append(got, nodetest.Messages(r.t, batch)...)
		source.Finish(batch)
	}
	return got, source
}

func TestABurstFarPastMosquittosQueueIsKeptInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		settings    string
		count, size int
	}{
		"small":       {"topic: a, durable: d", 30_000, 0},
		"large":       {"topic: a, durable: d", 6000, 10_000},
		"not durable": {"topic: a", 6000, 10_000},
	} {
		t.Run(name, func(t *testing.T) {
			r, sent := newRig(t), nodetest.Numbered(c.count)
			for _, m := range sent {
				m.Body = append(m.Body, make([]byte, c.size)...)
			}
			source, sink := r.source(c.settings), r.sink("topic: a")
			sink.Confirmed(sent[:c.count-10]...)
			got, source := r.drain(source, 1500)
			sink.Confirmed(sent[c.count-10:]...) // the broker sends these past those that it held back
			rest, source := r.drain(source, c.count-len(got))
			nodetest.SameBodies(t, append(got, rest...), sent)
			if len(source.Notices) > 0 {
				t.Error(<-source.Notices)
			}
		})
	}
}

func TestASessionIsResumedOnlyOnceTheBrokerHasItsAcknowledgements(t *testing.T) {
	r, sent := newRig(t), nodetest.Numbered(usualQueue+1)
	sink, proxy := r.sink("topic: a"), testbroker.NewProxy(t, r.broker.Addr(testbroker.MQTT))
	r.Connection = fmt.Sprintf("%q", proxy.URL(testbroker.MQTT))
	r.source("topic: a, durable: d").Stop()
	sink.Confirmed(sent[:usualQueue]...)
	source := r.source("topic: a, durable: d")
	held := source.Take(usualQueue)
	proxy.Stall()
	source.Finish(held)
	if _, err := source.Next(nodetest.Within(t, 4*lull), 1); errors.Is(err, errResume) {
		t.Fatal("it did not wait for the broker")
	}
	proxy.Restore()
	sink.Confirmed(sent[usualQueue])
	got, _ := r.drain(source, 1)
	nodetest.SameBodies(t, got, sent[usualQueue:])
}

func TestASessionIsResumedThoughTheFirstTryFails(t *testing.T) {
	r, sent := newRig(t), nodetest.Numbered(usualQueue+1)
	sink, proxy := r.sink("topic: a"), testbroker.NewProxy(t, r.broker.Addr(testbroker.MQTT))
	r.Connection = fmt.Sprintf("%q", proxy.URL(testbroker.MQTT))
	first := r.source("topic: a")
	first.Source.(*source).backlog.strain()
	sink.Confirmed(sent[:usualQueue]...)
	first.Finish(first.Take(usualQueue))
	if _, err := first.Next(nodetest.Within(t, nodetest.Patience), 1); !errors.Is(err, errResume) {
		t.Fatal(err)
	}
	first.Stop()
	sink.Confirmed(sent[usualQueue])
	proxy.Refuse()
	if _, err := first.Plan.Open(t.Context(), nodes.Link{}); err == nil {
		t.Fatal("it connected")
	}
	proxy.Restore()
	second := nodetest.OpenSource(t, first.Plan)
	sink.Confirmed(nodetest.Text("later"))
	nodetest.SameBodies(t, second.Consume(1), sent[usualQueue:])
}

func TestWhatAFullSessionDropsIsNoticed(t *testing.T) {
	r, sent := newRig(t), nodetest.Numbered(usualQueue+10)
	r.source("topic: a, durable: d").Stop()
	sink := r.sink("topic: a")
	sink.Confirmed(sent...)
	got, source := r.drain(r.source("topic: a, durable: d"), usualQueue)
	nodetest.SameBodies(t, got, sent[:usualQueue])
	sink.Confirmed(nodetest.Text("later"))
	_, source = r.drain(source, 1)
	r.notices(source, "dropped messages")
}

func TestOnlyABrokerThatCountsHasGaps(t *testing.T) {
	for name, c := range map[string]struct {
		runs [][2]int
		want int
	}{
		"counting past the end": {[][2]int{{65000, 65535}, {1, 100}}, 0},
		"dropping":              {[][2]int{{500, 600}, {602, 603}, {65000, 65100}, {7, 9}}, 3},
		"using ids again":       {[][2]int{{1, 100}, {1, 50}, {101, 120}, {51, 60}}, 0},
		"picking any":           {[][2]int{{900, 900}, {17, 18}, {4000, 4000}, {33, 33}}, 0},
	} {
		var ids counter
		got := 0
		for _, run := range c.runs {
			for id := run[0]; id <= run[1]; id++ {
				if ids.skipsTo(uint16(id)) {
					got++
				}
				ids.moveTo(uint16(id))
			}
		}
		if got != c.want {
			t.Errorf("%s shows %d gaps, want %d", name, got, c.want)
		}
	}
}

func TestALostSessionAndQoS0AreNoticed(t *testing.T) {
	r := newRig(t)
	plan := r.PlanSource(t, "{connection: broker, topic: a, durable: d}")
	nodetest.OpenSource(t, plan).Stop()
	source := nodetest.OpenSource(t, plan)
	r.broker.MQTT(t).Publish(&paho.Publish{Topic: "a"})
	r.notices(source, "QoS 0")
	testbroker.Must(t, errors.Join(r.broker.Wipe(), r.broker.Start()))
	r.notices(nodetest.OpenSource(t, plan), "lost this session")
}

func TestOrderIsKeptWhileTheBrokerHasADeadConnection(t *testing.T) {
	r, sent := newRig(t), nodetest.Numbered(20)
	sink, proxy := r.sink("topic: a"), testbroker.NewProxy(t, r.broker.Addr(testbroker.MQTT))
	r.Connection = fmt.Sprintf("%q", proxy.URL(testbroker.MQTT))
	r.source("topic: a, durable: d")
	proxy.Strand()
	sink.Confirmed(sent[:10]...)
	source := r.source("topic: a, durable: d")
	sink.Confirmed(sent[10:]...)
	nodetest.SameBodies(t, source.Consume(len(sent)), sent)
}

func TestADisconnectNeedsNoReason(t *testing.T) {
	if got, err := readPacket(bufio.NewReader(strings.NewReader("\xE0\x00"))); !reflect.DeepEqual(got, &packets.Disconnect{}) {
		t.Errorf("a bare DISCONNECT gave %v and %v", got, err)
	}
}

func TestASilentBrokerIsNoticedAndAnIdleOneIsKept(t *testing.T) {
	r := newRig(t)
	proxy := testbroker.NewProxy(t, r.broker.Addr(testbroker.MQTT))
	r.Connection = fmt.Sprintf("{url: %q, heartbeat: 1s}", proxy.URL(testbroker.MQTT))
	source := r.source("topic: a")
	select {
	case err := <-source.Lost:
		t.Fatal(err)
	case <-time.After(4 * time.Second):
	}
	proxy.Stall()
	nodetest.ErrorSays(t, nodetest.Await(t, "Link.Lost", source.Lost), "timeout")
}

func TestLoginsAndTLS(t *testing.T) {
	r := newRig(t)
	certs := r.broker.TLS
	r.Connection = fmt.Sprintf("{url: %q, tls: {ca: %q, cert: %q, key: %q}}", r.broker.TLSURL(testbroker.MQTT), certs.CA, certs.ClientCert, certs.ClientKey)
	source := r.source("topic: a")
	r.Connection = fmt.Sprintf("{url: 'mqtt://%s', username: %s, password: %q}", r.broker.Addr(testbroker.MQTT), testbroker.OtherUser, testbroker.OtherPassword)
	r.sink("topic: a").Confirmed(nodetest.Text("hi"))
	source.Consume(1)
	for url, want := range map[string]string{
		r.broker.TLSURL(testbroker.MQTT):                             "certificate",
		strings.Replace(r.broker.URL(testbroker.MQTT), "@", "x@", 1): "not authorized",
	} {
		r.Connection = fmt.Sprintf("%q", url)
		link, _ := nodetest.NewLink()
		_, err := r.PlanSink(t, "{connection: broker, topic: a}").Open(t.Context(), link)
		if nodetest.ErrorSays(t, err, want); nodes.KindOf(err) != nodes.KindOutage || strings.Contains(err.Error(), "marker") {
			t.Errorf("%v is no outage, or shows the password", err)
		}
	}
}
