package local_test

import (
	"errors"
	"testing"

	"flowbridge/internal/message"
	"flowbridge/internal/store"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/local"
	"flowbridge/nodes/nodetest"
)

// onBoth runs a test on a store in a folder, and on one in PostgreSQL.
func onBoth(t *testing.T, maxBytes int64, test func(*testing.T, *nodetest.Suite)) {
	t.Run("SQLite", func(t *testing.T) { test(t, suite(t, t.TempDir(), maxBytes)) })
	t.Run("PostgreSQL", func(t *testing.T) {
		test(t, suite(t, testbroker.Shared(t, testbroker.PostgreSQL).Database(t), maxBytes))
	})
}

func suite(t *testing.T, location string, maxBytes int64) *nodetest.Suite {
	var data *store.Store
	s := &nodetest.Suite{
		Connection: `"local://"`,
		Can: nodetest.Abilities{
			Headers: nodetest.Writable, TypedProperties: true, Hops: true, Binary: true, Window: true, Compete: true, Computed: true,
			Topics: true, Durable: true, Browse: true, Replies: true, ExactlyOnce: true,
		},
		Unfit: []*message.Message{nodetest.Text("", message.Property{Name: "p", Value: struct{}{}})},
	}
	s.Restart = func(t *testing.T) {
		var err error
		if data != nil {
			_ = data.Close()
		}
		if data, err = store.Open(location, store.Options{MaxBytes: maxBytes}); err != nil {
			t.Fatal(err)
		}
		s.Connector = local.Connector(data)
	}
	s.Restart(t)
	t.Cleanup(func() { _ = data.Close() })
	return s
}

const orders = "{connection: broker, queue: orders}"

func TestConformance(t *testing.T) {
	onBoth(t, 0, func(t *testing.T, s *nodetest.Suite) { s.Run(t) })
}

func TestNamespacesQueuesAndTopicsAreApart(t *testing.T) {
	onBoth(t, 0, func(t *testing.T, s *nodetest.Suite) {
		sent := nodetest.Numbered(3)
		nodetest.OpenSink(t, s.PlanSink(t, orders)).Confirmed(sent[0])
		s.Connection = "local://exchange"
		nodetest.OpenSink(t, s.PlanSink(t, "{connection: broker, topic: orders}")).Confirmed(sent[1])
		nodetest.OpenSink(t, s.PlanSink(t, orders)).Confirmed(sent[2])
		nodetest.SameBodies(t, nodetest.OpenSource(t, s.PlanSource(t, orders)).Consume(1), sent[2:])
	})
}

func TestHandedBackMessagesKeepTheirPlaceAndAreMarked(t *testing.T) {
	onBoth(t, 0, func(t *testing.T, s *nodetest.Suite) {
		sent := nodetest.Numbered(3)
		nodetest.OpenSink(t, s.PlanSink(t, orders)).Confirmed(sent...)
		first := nodetest.OpenSource(t, s.PlanSource(t, orders))
		first.Take(2)
		if waiting, err := nodetest.OpenSource(t, first.Plan).Source.(nodes.Counter).Waiting(t.Context()); waiting != 1 {
			t.Errorf("%d messages wait, with the error %v", waiting, err)
		}
		first.Stop()
		got := nodetest.OpenSource(t, first.Plan).Consume(3)
		nodetest.SameBodies(t, got, sent)
		if again, fresh := got[1].Headers, got[2].Headers; !again.Redelivered || again.DeliveryCount != 2 || fresh.Redelivered || fresh.Destination != "orders" {
			t.Errorf("got %+v and %+v", again, fresh)
		}
	})
}

func TestAFullStoreIsAnOutageUntilItIsDrained(t *testing.T) {
	onBoth(t, 1<<20, func(t *testing.T, s *nodetest.Suite) {
		large := &message.Message{Body: make([]byte, 200_000)}
		sink := nodetest.OpenSink(t, s.PlanSink(t, orders))
		sink.Confirmed(large)
		batch := sink.Batch(large)
		if err := sink.Settle(t.Context(), batch); !errors.Is(err, store.ErrFull) || nodes.KindOf(err) != nodes.KindOutage || batch[0].Verdict != nodes.InDoubt {
			t.Fatalf("got %v and verdict %d", err, batch[0].Verdict)
		}
		nodetest.OpenSource(t, s.PlanSource(t, orders)).Consume(1)
		sink.Confirmed(large)
	})
}

func TestOnlyDurableSubscriptionsOutliveTheProcess(t *testing.T) {
	const topic, durable = "{connection: broker, topic: prices}", "{connection: broker, topic: prices, durable: audit}"
	onBoth(t, 4<<20, func(t *testing.T, s *nodetest.Suite) {
		large := &message.Message{Body: make([]byte, 200_000)}
		nodetest.OpenSource(t, s.PlanSource(t, topic))
		nodetest.OpenSource(t, s.PlanSource(t, durable))
		s.Restart(t)
		sink := nodetest.OpenSink(t, s.PlanSink(t, topic))
		sink.Confirmed(large)
		source := nodetest.OpenSource(t, s.PlanSource(t, durable))
		for range 5 { // a listener that was left behind would fill the store
			source.Consume(1)
			sink.Confirmed(large)
		}
	})
}

func TestMistakes(t *testing.T) {
	s := nodetest.Suite{Connector: local.Connector(nil), Connection: "local://a"}
	for settings, want := range map[string]string{
		"{connection: broker}":                             "no queue or topic",
		"{connection: broker, queue: a, durable: d}":       "no subscriptions",
		"{connection: broker, topic: a, shared: true}":     "needs a name",
		"{connection: broker, queue: a, selector: 'a =1'}": "`filter`",
	} {
		nodetest.ErrorSays(t, s.SourceProblems(t, settings), want)
	}
	link, _ := nodetest.NewLink()
	_, err := s.PlanSource(t, orders).Open(t.Context(), link)
	nodetest.ErrorSays(t, err, "has not opened")
	s.Connection = "local://a/b"
	nodetest.ErrorSays(t, s.SinkProblems(t, orders), "no path")
}
