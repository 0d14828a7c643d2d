package jms

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
	"flowbridge/schema"
)

func TestRepliesReachAnotherClientsTemporaryQueue(t *testing.T) {
	onEach(t, everyKind, func(r *rig) {
		if strings.Contains(r.Name(), "ActiveMQ") {
			r.settings.Factory.Properties["watchTopicAdvisories"] = "false" // so that it is the broker that refuses, at the commit
		}
		service, waiting, gone := testbroker.Name(r), r.far.TemporaryQueue(), r.far.TemporaryQueue()
		r.far.Send(testbroker.Queue(service), testbroker.JMSMessage{ReplyTo: waiting.Destination}, testbroker.JMSMessage{ReplyTo: gone.Destination})
		requests := r.Receive(r.Source(queue(service)), 2)
		gone.Close()
		here, away := requests[0].Message.Headers.ReplyTo, requests[1].Message.Headers.ReplyTo
		r.sendMixed(r.Sink(nodes.Endpoint{Replies: true}), "CCRBC",
			deliveries(here, text("1"), text("2")), deliveries(away, text("lost")), deliveries("a,b", text("two")), deliveries(here, text("3")))
		for _, want := range []any{"1", "2", "3"} {
			expect(r, "reply", waiting.Receive().Body, want)
		}
		expect(r, "connections lost", len(r.Lost), 0)
	})
}

func TestAServiceAnswersToOurTemporaryQueue(t *testing.T) {
	onEach(t, everyKind, func(r *rig) {
		service, answers, request := testbroker.Name(r), r.Source(nodes.Endpoint{Temporary: true}), text("question")
		request.Headers.ReplyTo = answers.(nodes.ReplyQueue).ReplyTo()
		r.Put(service, request)
		r.far.Send(r.far.Receive(testbroker.Queue(service)).ReplyTo, testbroker.JMSMessage{Body: "answer"})
		expect(r, "answer", string(r.Receive(answers, 1)[0].Message.Body), "answer")
	})
}

func TestRefusalsAndAFullQueue(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbroker.Private(t, testbroker.Artemis, testbroker.Options{Config: []string{
		"securityRoles.barred.users.createAddress=true", "securityRoles.barred.users.createDurableQueue=true",
		"addressSettings.small.maxSizeMessages=1", "addressSettings.small.addressFullMessagePolicy=FAIL",
	}}))
	computed := r.Sink(queue(nodetest.Computed))
	r.sendMixed(computed, "CCRC", deliveries("open", text("a"), text("b")), deliveries("barred", text("x")), deliveries("open", text("c")))
	expect(t, "delivered", r.bodies("open"), []any{"a", "b", "c"})

	_, err := r.Sink(queue("barred")).Send(r.Ctx, deliveries("barred", text("x")))
	r.WantOutage(err, "permission")

	batch := deliveries("small", text("1"), text("2"), text("3"), text("4"))
	_, err = computed.Send(r.Ctx, batch)
	r.WantOutage(err, "full")
	var confirmed []any
	for _, d := range batch {
		if d.Verdict == nodes.Confirmed {
			confirmed = append(confirmed, string(d.Message.Body))
		}
	}
	expect(t, "delivered before it was full", r.bodies("small"), confirmed)
}

func TestCheckpointCommitsWithItsBatch(t *testing.T) {
	onEach(t, everyKind, func(r *rig) {
		name, state := testbroker.Name(r), testbroker.Name(r)
		open := func() (nodes.Sink, nodes.Checkpointer) {
			s := r.Sink(nodes.Endpoint{Queue: queue(name).Queue, ExactlyOnce: true})
			return s, s.(nodes.Checkpointer)
		}
		take := func(c nodes.Checkpointer, want string) {
			r.Helper()
			got, err := c.TakeCheckpoint(r.Ctx, state)
			testbroker.Must(r, err)
			expect(r, "checkpoint", string(got), want)
		}
		s, c := open()
		soon, cancel := context.WithTimeout(r.Ctx, 200*time.Millisecond)
		defer cancel()
		if _, err := c.TakeCheckpoint(soon, state); !errors.Is(err, context.DeadlineExceeded) {
			r.Fatalf("an empty state queue gave %v", err)
		}
		testbroker.Must(r, c.Commit(r.Ctx, nil, state, []byte("0")))
		take(c, "0")
		testbroker.Must(r, c.Commit(r.Ctx, deliveries(name, text("a")), state, []byte("1")))
		take(c, "1")
		failing := deliveries(name, text("b"), unholdable)
		testbroker.Must(r, c.Commit(r.Ctx, failing, state, []byte("2")))
		expect(r, "verdicts", []nodes.Verdict{failing[0].Verdict, failing[1].Verdict}, []nodes.Verdict{nodes.InDoubt, nodes.Failed})
		_ = s.Close()

		for range 12 { // more than any of these brokers redelivers by default
			s, c = open()
			take(c, "1")
			_ = s.Close()
		}
		r.awaitBodies(state, []byte("1"))
		expect(r, "delivered", r.bodies(name), []any{"a"})
	})
}

// The settings of a factory from a server's JNDI cannot be seen when the flow is loaded.
func TestExactlyOnceAsksTheClientWhetherItFailsOver(t *testing.T) {
	for kind, url := range map[testbroker.Kind]string{testbroker.ActiveMQ6: "failover:(URL)", testbroker.Artemis: "URL?reconnectAttempts=3"} {
		r := sharedRig(t, kind)
		properties := r.settings.Factory.Properties
		properties["brokerURL"] = schema.Secret(strings.Replace(url, "URL", string(properties["brokerURL"]), 1))
		p := planProvider(nil, nodes.Endpoint{Connection: r.Connection})
		_, err := (&sinkPlan{provider: p, endpoint: nodes.Endpoint{ExactlyOnce: true}}).open(r.Ctx, r.Link)
		r.WantOutage(err, "reconnects unnoticed")
	}
}

func TestAProviderThatTakesNothingForNowBlamesNoMessage(t *testing.T) {
	for _, c := range []struct {
		stage, text string
		outage      bool
	}{
		{"send", "IllegalStateException: Destination Sales!Orders is paused for new message production", true},
		{"send", "IllegalStateException: Failed to send message because destination Sales!Orders is shutdown.", true},
		{"send", "JMSException: Failed to send message because JMS server shutdown or suspended", true},
		{"send", "JMSException: DispatcherException: could not find Server second", true},
		{"commit", "TransactionRolledBackException: PersistentStoreException: No space left on device", true},
		{"send", "DetailedJMSException: JMSWMQ2007: MQException: reason '2053' ('MQRC_Q_FULL').", true},
		{"send", "DetailedJMSException: JMSWMQ2007: MQException: reason '2056' ('MQRC_Q_SPACE_NOT_AVAILABLE').", true},
		{"send", "DetailedJMSException: JMSWMQ2007: MQException: reason '2192' ('MQRC_STORAGE_MEDIUM_FULL').", true},
		{"send", "DetailedJMSException: JMSWMQ2007: MQException: reason '2268' ('MQRC_CLUSTER_PUT_INHIBITED').", true},
		{"address", "CommunicationException: ldap.example.com:389: ConnectException: Connection refused", true},
		{"send", "DetailedJMSException: JMSWMQ2007: MQException: reason '2030' ('MQRC_MSG_TOO_BIG_FOR_Q').", false},
		{"address", "NameNotFoundException: accounts.suspended", false},
	} {
		s, p := sink{plan: &sinkPlan{}}, parcel{&nodes.Delivery{}, []any{[]any{"queue", "orders"}}}
		err := s.blame(p, &failure{stage: c.stage, text: c.text})
		expect(t, "outage, and failure of the message, for "+c.text,
			[]bool{nodes.KindOf(err) == nodes.KindOutage, p.Verdict == nodes.Failed}, []bool{c.outage, !c.outage})
	}
}

func TestAnIDThatIBMMQCannotHoldTravelsAsAProperty(t *testing.T) {
	t.Parallel()
	r, name := sharedRig(t, testbroker.Artemis), testbroker.Name(t)
	s, source := r.Sink(queue(name)).(*sink), r.Source(queue(name))
	s.dialect.hasBinaryIDs = true
	whole := "ID:" + strings.Repeat("0a", 24)
	for id, fits := range map[string]bool{"order-7": true, whole: true, whole + "0b": false, "ID:abc": false, "ID:host-4711-1:1:1": false} {
		m := text("a")
		m.Headers.CorrelationID, m.Headers.GroupID = id, id
		item, err := s.dialect.outgoing(s.plan.fixed, m)
		r.Must(err)
		parts := item[4].([]any)
		r.Same("in their own fields: "+id, []bool{parts[3] == id, slices.Contains(parts[2].([]any), any("JMSXGroupID"))}, []bool{fits, fits})
		r.Send(s, deliveries(name, m))
		got := r.Receive(source, 1)[0].Message.Headers
		r.Same("read back", []string{got.CorrelationID, got.GroupID}, []string{id, id})
	}
}
