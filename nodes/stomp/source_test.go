package stomp

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
)

func TestOnlyWhatWasNotAcknowledgedComesAgain(t *testing.T) {
	onEach(t, allBrokers, func(r *rig) {
		name := r.name()
		r.Put(name, numbered(0, 6)...)
		s := r.Source(queueNamed(name))
		got := r.Receive(s, 6)
		r.Ack(s, got[1], got[4])
		r.Must(s.(nodes.Syncer).Sync(r.Ctx))
		r.Ack(s, got[2])
		r.Must(s.(nodes.Syncer).Sync(r.Ctx))
		r.Must(s.Close())
		again := r.drain(name)
		r.WantBodies(again, "0 3 5")
		r.Same("redelivered", again[0].Message.Headers.Redelivered, true)
		r.Same("id", again[0].Message.Headers.MessageID, got[0].Message.Headers.MessageID)
	})
}

func TestAStraightFlowAcknowledgesOnlyThePrefixOnActiveMQ(t *testing.T) {
	onEach(t, activeMQs, func(r *rig) {
		name := r.name()
		r.Put(name, numbered(0, 2)...)
		r.broker.JMS(r).Send(testbroker.Queue(name), testbroker.JMSMessage{Body: testbroker.Stream{"set aside"}})
		r.Put(name, numbered(2, 4)...)
		r.Link.Straight = true
		s := r.Source(queueNamed(name))
		got := r.Receive(s, 6)
		r.Ack(s, got[1], got[2], got[4])
		r.Ack(s, got[0])
		r.Must(s.Close())
		r.Link.Straight = false
		r.WantBodies(r.drain(name), "3 4 5")
	})
}

func TestBodiesThatActiveMQLeavesOutGoToItsDeadLetterQueue(t *testing.T) {
	onEach(t, activeMQs, func(r *rig) {
		name, jms := r.name(), r.broker.JMS(r)
		hidden := []any{testbroker.Stream{int32(1), "s"}, testbroker.Object{Value: "s"}, testbroker.Object{Value: []any{"untrusted"}}}
		for _, body := range slices.Concat([]any{"first"}, hidden, []any{map[string]any{"a": "b"}, "last"}) {
			jms.Send(testbroker.Queue(name), testbroker.JMSMessage{Body: body, Type: name})
		}
		got := r.drain(name)
		r.WantBodies(got, "first  last")
		r.Same("map", got[1].Message.Data, map[string]any{"a": "b"})
		r.Same("notices", r.Noticed(), slices.Repeat([]string{emptyOnActiveMQ}, 3))
		dead := jms.Subscribe(testbroker.Queue("ActiveMQ.DLQ"), testbroker.Subscription{Selector: "JMSType = '" + name + "'"})
		for i, m := range dead.ReceiveN(3) {
			r.Same("dead letter", m.Body, hidden[i])
		}
	})
}

func TestATransientBodyThatActiveMQLeavesOutStaysInTheQueue(t *testing.T) {
	onEach(t, activeMQs, func(r *rig) {
		name, jms, hidden := r.name(), r.broker.JMS(r), testbroker.Stream{"set aside"}
		for _, body := range []any{"first", hidden, "last"} {
			jms.Send(testbroker.Queue(name), testbroker.JMSMessage{Body: body, NonPersistent: true})
		}
		r.Link.Straight = true
		plan, room := r.PlanSource(queueNamed(name)), make([]nodes.Received, 0, 3)
		s, err := plan.Open(r.Ctx, r.Link)
		r.Must(err)
		first := r.Receive(s, 1)
		soon, cancel := context.WithTimeout(r.Ctx, 100*time.Millisecond)
		defer cancel()
		if _, err = s.Receive(soon, room); !errors.Is(err, context.DeadlineExceeded) {
			r.Fatalf("got %v, want the connection kept while a message is in flight", err)
		}
		r.Ack(s, first...)
		_, err = s.Receive(r.Ctx, room)
		r.WantOutage(err, "connecting again")
		r.Must(s.Close())

		s, err = plan.Open(r.Ctx, r.Link)
		r.Must(err)
		last := r.Receive(s, 1)
		r.WantBodies(last, "last")
		r.Ack(s, last...)
		r.Must(s.Close())
		r.Same("notices", r.Noticed(), []string{emptyOnActiveMQ})
		r.Same("left behind", jms.Receive(testbroker.Queue(name)).Body, hidden)
	})
}

func TestBodiesThatArtemisCannotWriteStayInTheQueue(t *testing.T) {
	onEach(t, []testbroker.Kind{testbroker.Artemis}, func(r *rig) {
		name, jms := r.name(), r.broker.JMS(r)
		hidden := []any{
			map[string]any{"a": "b"}, everyMapValue(), testbroker.Object{Value: "s"},
			testbroker.Stream{int32(1), "s"}, testbroker.Stream{"some text", int64(1)}, testbroker.Stream{int32(1 << 20)},
		}
		for _, body := range append(hidden, "last") {
			jms.Send(testbroker.Queue(name), testbroker.JMSMessage{Body: body})
		}
		r.WantBodies(r.drain(name), "last")
		r.Same("notice", r.Noticed()[0], emptyOnArtemis)
		for i, m := range jms.ReceiveN(testbroker.Queue(name), len(hidden)) {
			r.Same("left behind", m.Body, hidden[i])
		}
	})
}

func TestEmptyBodies(t *testing.T) {
	onEach(t, jmsBrokers, func(r *rig) {
		name := r.name()
		r.Put(name, text(""), &message.Message{BodyType: message.None})
		r.Same("the sink's own, by default", len(r.drain(name)), 2)

		r.broker.JMS(r).Send(testbroker.Queue(name), testbroker.JMSMessage{Type: "ping"})
		e := queueNamed(name)
		e.Own = &SourceSettings{AcceptEmpty: true}
		got := r.Receive(r.Source(e), 1)[0].Message
		r.Same("accepted", []any{got.BodyType, got.Headers.Type, len(r.Noticed())}, []any{message.None, "ping", 0})
	})
}

func TestSelector(t *testing.T) {
	onEach(t, allBrokers, func(r *rig) {
		name := r.name()
		e := queueNamed(name)
		e.Selector = "region = 'a:b'"
		if r.broker.Kind == testbroker.RabbitMQ {
			_, err := r.OpenSource(e)
			r.WantOutage(err, "use a `filter`")
			return
		}
		wanted := withProperty("region", "a:b")
		wanted.Body = []byte("wanted")
		r.Put(name, withProperty("region", "c"), wanted)
		r.WantBodies(r.Receive(r.Source(e), 1), "wanted")

		e.Selector = "region = = 1"
		_, err := r.Source(e).Receive(r.Ctx, make([]nodes.Received, 0, 1))
		r.WantOutage(err, "the broker said")
	})
}

func TestDurableSubscription(t *testing.T) {
	onEach(t, allBrokers, func(r *rig) {
		name := r.name()
		durable, publisher := topicNamed(name), r.Sink(topicNamed(name))
		durable.Durable = r.name()
		r.Must(r.Source(durable).Close())
		r.Send(publisher, addressed(name, text("while-away")))
		passing, s := r.Source(topicNamed(name)), r.Source(durable)
		r.Send(publisher, addressed(name, text("while-there")))
		got := r.Receive(s, 2)
		r.WantBodies(got, "while-away while-there")
		r.Same("destination", got[0].Message.Headers.Destination, name)
		r.WantBodies(r.Receive(passing, 1), "while-there")
		r.Must(s.Close())

		// Artemis answers a goodbye before it lets go of the subscription.
		testbroker.Eventually(r, "the subscription to be removed", func() bool { return r.PlanSource(durable).Unsubscribe(r.Ctx) == nil })
		r.Send(publisher, addressed(name, text("while-removed")))
		s = r.Source(durable)
		r.Send(publisher, addressed(name, text("anew")))
		r.WantBodies(r.Receive(s, 1), "anew")
	})
}

func TestBrowse(t *testing.T) {
	onEach(t, allBrokers, func(r *rig) {
		name := r.name()
		r.Link.Window = 10
		r.Put(name, append(numbered(0, 50), &message.Message{BodyType: message.Map, Data: map[string]any{"a": "b"}})...)
		e := queueNamed(name)
		e.Browse = true
		s, err := r.OpenSource(e)
		if slices.Contains(activeMQs, r.broker.Kind) {
			r.Must(err)
			r.Same("map", r.Receive(s, 51)[50].Message.Data, map[string]any{"a": "b"})
			if _, err = s.Receive(r.Ctx, make([]nodes.Received, 0, 1)); !errors.Is(err, io.EOF) {
				r.Fatalf("got %v at the end, want EOF", err)
			}
		} else {
			r.WantOutage(err, "cannot be browsed")
		}
		r.Same("messages left", len(r.drain(name)), 51)
	})
}

func TestRepliesReachATemporaryQueue(t *testing.T) {
	onEach(t, allBrokers, func(r *rig) {
		name, s := r.name(), r.Source(nodes.Endpoint{Temporary: true})
		request := text("request")
		request.Headers.ReplyTo = s.(nodes.ReplyQueue).ReplyTo()
		r.Put(name, request)
		replies := r.Sink(nodes.Endpoint{Replies: true})
		r.Send(replies, addressed(r.drain(name)[0].Message.Headers.ReplyTo, text("from-stomp")))
		r.WantBodies(r.Receive(s, 1), "from-stomp")
		if r.broker.Kind == testbroker.RabbitMQ {
			return
		}

		jms := r.broker.JMS(r)
		r.Put(name, request)
		jms.Send(jms.Receive(testbroker.Queue(name)).ReplyTo, testbroker.JMSMessage{Body: "from-jms"})
		r.WantBodies(r.Receive(s, 1), "from-jms")

		requester := jms.TemporaryQueue()
		jms.Send(testbroker.Queue(name), testbroker.JMSMessage{Body: "request", ReplyTo: requester.Destination})
		r.Send(replies, addressed(r.drain(name)[0].Message.Headers.ReplyTo, text("to-jms")))
		r.Same("reply", requester.Receive().Body, "to-jms")
	})
}

func TestCancellingReceiveHarmsNothing(t *testing.T) {
	onEach(t, allBrokers, func(r *rig) {
		name := r.name()
		r.Put(name, &message.Message{BodyType: message.Map, Data: map[string]any{}}, text("second"))
		s := r.Source(queueNamed(name))
		var got []nodes.Received
		for patience := time.Duration(0); len(got) < 2; patience += 100 * time.Microsecond {
			ctx, cancel := context.WithTimeout(r.Ctx, patience)
			batch, err := s.Receive(ctx, make([]nodes.Received, 0, 2))
			if got = append(got, batch...); err != nil && ctx.Err() == nil {
				r.Fatal(err)
			}
			cancel()
			r.Must(r.Ctx.Err())
		}
		r.WantBodies(got[1:], "second")
	})
}

func TestLoginWithColonAndBackslash(t *testing.T) {
	onEach(t, allBrokers, func(r *rig) {
		r.Connection.Username, r.Connection.Password = testbroker.OtherUser, testbroker.OtherPassword
		r.Put(r.name(), text("x"))

		r.Connection.Password = `marker\wrong`
		_, err := r.OpenSink(queueNamed(r.name()))
		r.WantOutage(err, testbroker.OtherUser)
		if strings.Contains(err.Error(), "marker") {
			r.Errorf("the password shows in %v", err)
		}
	})
}

func TestFailoverToTLSWithAClientCertificate(t *testing.T) {
	onEach(t, allBrokers, func(r *rig) {
		down := testbroker.NewProxy(r, r.broker.Addr(testbroker.STOMP))
		down.Refuse()
		secure := serverAt(r.broker.TLSAddr(testbroker.STOMP))
		var err error
		secure.TLS, err = r.broker.TLS.ClientConfig()
		r.Must(err)
		r.Connection.Servers = []nodes.Server{serverAt(down.Addr()), secure}
		name := r.name()
		r.Put(name, text("x"))
		r.WantBodies(r.drain(name), "x")

		secure.TLS.Certificates = nil
		_, err = r.OpenSink(queueNamed(name))
		r.WantOutage(err, secure.URL.Host)
	})
}

func TestHeartbeats(t *testing.T) {
	for _, kind := range allBrokers {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			r := onBroker(t, testbroker.Shared(t, kind))
			proxy := testbroker.NewProxy(t, r.broker.Addr(testbroker.STOMP))
			r.Connection.Heartbeat = 2 * time.Second
			name := r.name()
			idle := r.Sink(queueNamed(name))
			r.Connection.Servers = []nodes.Server{serverAt(proxy.Addr())}
			r.Sink(queueNamed(name))
			proxy.Stall()
			nodetest.ErrorSays(t, nodetest.Await(t, "the silence to be noticed", r.Lost), "no heartbeat")
			r.Send(idle, addressed(name, text("idle for just as long")))
		})
	}
}

func TestAPropertyNamedDestinationIsToldFromActiveMQsHeader(t *testing.T) {
	onEach(t, activeMQs, func(r *rig) {
		name, jms := r.name(), r.broker.JMS(r)
		own := message.Properties{{Name: "destination", Value: "Paris"}}
		for _, c := range []struct {
			source nodes.Endpoint
			to     testbroker.Destination
		}{
			{queueNamed(name + "?consumer.exclusive=true"), testbroker.Queue(name)},
			{topicNamed(name + ".>"), testbroker.Topic(name + ".a")},
			{queueNamed("Consumer.a.VirtualTopic." + name), testbroker.Topic("VirtualTopic." + name)},
		} {
			s := r.Source(c.source)
			r.Must(s.(*source).subscribe(r.Ctx))
			jms.Send(c.to, testbroker.JMSMessage{Body: "a"}, testbroker.JMSMessage{Body: "b", Properties: map[string]any{"destination": "Paris"}})
			got := r.Receive(s, 2)
			r.Same(string(c.to), []message.Properties{got[0].Message.Properties, got[1].Message.Properties}, []message.Properties{nil, own})
		}
	})
}
