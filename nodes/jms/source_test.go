package jms

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
	"flowbridge/schema"
)

func TestSingleMessagesAreAcknowledged(t *testing.T) {
	onEach(t, everyKind[:3], func(r *rig) {
		name := testbroker.Name(r)
		r.fill(name, "a", "b", "c", "d")
		s := r.Source(queue(name))
		got := r.Receive(s, 4)
		r.Ack(s, got[1], got[3])
		testbroker.Must(r, s.(nodes.Syncer).Sync(r.Ctx))
		_ = s.Close()
		r.awaitBodies(name, "a", "c")
	})
}

func TestARunOfAcknowledgementsCoversNoOtherMessage(t *testing.T) {
	onEach(t, everyKind[:2], func(r *rig) {
		for _, byPriority := range []schema.Secret{"false", "true"} {
			r.settings.Factory.Properties["messagePrioritySupported"] = byPriority
			name := testbroker.Name(r)
			r.fill(name, "first")
			s := r.Source(queue(name))
			got := r.Receive(s, 1)
			const brief = 100 * time.Millisecond // so that one in the first run expires in the client, unseen
			r.far.Send(testbroker.Queue(name), testbroker.JMSMessage{Body: "expired", TimeToLive: brief})
			time.Sleep(2 * brief)
			for i, priority := range []int{1, 5, 9, 1, 1, 1, 1, 1} {
				r.far.Send(testbroker.Queue(name), testbroker.JMSMessage{Body: fmt.Sprint(i), Priority: &priority})
			}
			got = append(got, r.Receive(s, 8)...)
			r.Ack(s, got[:3]...)
			r.Ack(s, got[3], got[5], got[6])
			r.Ack(s, got[8])
			_ = s.Close()
			left := []string{string(got[4].Message.Body), string(got[7].Message.Body)}
			slices.Sort(left)
			r.awaitBodies(name, left[0], left[1])
			r.Same("connections lost", len(r.Lost), 0)
		}
	})
}

func TestCopiesOfOneMessageFromSeveralQueuesAreAllAcknowledged(t *testing.T) {
	onEach(t, everyKind[:2], func(r *rig) {
		for _, queues := range []string{"NAME.*", "NAME.a,NAME.b"} {
			name := testbroker.Name(r)
			r.fill(name+".a,"+name+".b", "twin")
			s := r.Source(queue(strings.ReplaceAll(queues, "NAME", name)))
			got := r.Receive(s, 2)
			r.fill(name+".a", "last")
			r.Ack(s, append(got, r.Receive(s, 1)...)...)
			_ = s.Close()
			r.awaitBodies(name + ".a")
			r.awaitBodies(name + ".b")
		}
	})
}

func TestLockStepAcknowledgesNothingEarly(t *testing.T) {
	t.Parallel()
	r := sharedRig(t, testbroker.OpenMQ)
	name := testbroker.Name(t)
	r.fill(name, "a", "b", "c")
	s := r.Source(queue(name))
	// The engine may want a later message before it finishes an earlier one.
	got := append(r.Receive(s, 1), r.Receive(s, 1)...)
	r.Ack(s, got[1])
	if err := s.(nodes.Syncer).Sync(r.Ctx); !errors.Is(err, nodes.ErrSyncLater) {
		t.Errorf("Sync with a message unfinished gave %v", err)
	}
	_ = s.Close()
	r.awaitBodies(name, "a", "b", "c")

	s = r.Source(queue(name))
	got = r.Receive(s, 2)
	r.Ack(s, got[1])
	r.Ack(s, got[0])
	testbroker.Must(t, s.(nodes.Syncer).Sync(r.Ctx))
	_ = s.Close()
	r.awaitBodies(name, "c")
}

func TestLockStepSparesAMessageThatTheEngineHasNotSeen(t *testing.T) {
	t.Parallel()
	r := sharedRig(t, testbroker.OpenMQ)
	name := testbroker.Name(t)
	r.fill(name, "a", "b")
	s := r.Source(queue(name)).(*source)
	first := r.Receive(s, 1)
	_, err := s.call(r.Ctx, "receive", int32(1), int32(1), int32(60_000)) // as one that outlived its Receive
	testbroker.Must(t, err)
	r.Ack(s, first...)
	_ = s.Close()
	r.awaitBodies(name, "a", "b")
}

func TestLockStepStopsAtAWindow(t *testing.T) {
	p := newProgress(10, 0)
	p.give(6)
	p.waitingSince = time.Now().Add(-patience)
	room, err := p.room(t.Context(), nodes.NewLife(nil), 100, true)
	expect(t, "room", []any{room, err}, []any{4, nil})
	p.give(4)
	p.finish(9)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := p.room(cancelled, nodes.NewLife(nil), 100, true); err == nil {
		t.Error("there was room beyond the window")
	}
}

func TestDurableSubscriptionsClientID(t *testing.T) {
	onEach(t, everyKind, func(r *rig) {
		name := testbroker.Name(r)
		suite := nodetest.Suite{Connector: Connector, Connection: r.yaml()}
		plan := suite.PlanSource(r.T, fmt.Sprintf(`{connection: broker, topic: %s, durable: %[1]s, selector: "n > 2"}`, name))
		nodetest.OpenSource(r.T, plan).Stop()
		r.far.SendNumbered(testbroker.Topic(name), 1, 4, 0)
		// The subscription is found under the documented client id.
		subscription := testbroker.Subscription{Durable: name, ClientID: "test." + name, Selector: "n > 2"}
		consumer := r.far.Subscribe(testbroker.Topic(name), subscription)
		expect(r, "numbers", consumer.PollNumbers(2, time.Minute), []int{3, 4})
	})
}

func TestSharedSubscription(t *testing.T) {
	onEach(t, []testbroker.Kind{testbroker.Artemis, testbroker.OpenMQ}, func(r *rig) {
		for _, durable := range []string{"", testbroker.Name(r)} {
			name := testbroker.Name(r)
			e := nodes.Endpoint{Topic: nodetest.Topic(name).Topic, Durable: durable, Shared: true}
			first, second := r.Source(e), r.Source(e)
			r.far.SendNumbered(testbroker.Topic(name), 1, 1, 0)
			_ = first.Close()
			r.Ack(second, r.Receive(second, 1)...)
			_ = second.Close()
			if durable != "" {
				testbroker.Must(r, r.PlanSource(e).Unsubscribe(r.Ctx))
			}
		}
	})
	onEach(t, everyKind[:2], func(r *rig) {
		_, err := r.OpenSource(nodes.Endpoint{Topic: nodetest.Topic("t").Topic, Shared: true})
		r.WantOutage(err, "no shared subscriptions")
	})
}

func TestBrowseConsumesNothing(t *testing.T) {
	onEach(t, everyKind, func(r *rig) {
		name := testbroker.Name(r)
		r.far.SendNumbered(testbroker.Queue(name), 0, 500, 0)
		s := r.Source(nodes.Endpoint{Queue: queue(name).Queue, Browse: true, Selector: "n >= 10"})
		r.Receive(s, 490)
		if batch, err := s.Receive(r.Ctx, make([]nodes.Received, 0, 1)); !errors.Is(err, io.EOF) {
			r.Errorf("after the last message: %v, %v", batch, err)
		}
		expect(r, "messages left", len(r.far.Browse(testbroker.Queue(name), 1000)), 500)
	})
}

func TestABadSelectorShowsAtOnce(t *testing.T) {
	onEach(t, everyKind, func(r *rig) {
		_, err := r.OpenSource(nodes.Endpoint{Queue: queue(testbroker.Name(r)).Queue, Selector: "n = = 1"})
		r.WantOutage(err, "InvalidSelectorException")
	})
}

func TestABacklogKeepsItsOrderAcrossReconnects(t *testing.T) {
	onEach(t, everyKind[:2], func(r *rig) {
		name, next := testbroker.Name(r), int32(0)
		r.far.SendNumbered(testbroker.Queue(name), 0, 4000, 0)
		for range 4 {
			s := r.Source(queue(name))
			got := r.Receive(s, 700)
			for _, received := range got {
				if n, _ := received.Message.Properties.Get("n"); n != next {
					r.Fatalf("got message %v in place of %d", n, next)
				}
				next++
			}
			r.Ack(s, got...)
			_ = s.Close()
		}
	})
}
