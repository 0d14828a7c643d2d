package amqp10

import (
	"fmt"
	"slices"
	"testing"

	"github.com/Azure/go-amqp"

	"flowbridge/flows"
	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
	"flowbridge/schema"
)

func named(name string) schema.Text {
	return schema.Text{Value: &schema.Value{Kind: schema.String, Text: name}}
}

func TestSelectors(t *testing.T) {
	on(t, jmsBrokers, func(t *testing.T, r *rig) {
		r.send(theQueue, numbered(1, 4)...)
		expect(t, "selected", bodies(r.take(r.source(theQueue+", selector: n > 2"), 2)), []string{"3", "4"})
		expect(t, "left", bodies(r.take(r.source(theQueue), 2)), []string{"1", "2"})
		nodetest.ErrorSays(t, r.sourceError(theQueue+", selector: n >>"), "cannot read queue")
	})
}

func TestWhatABrokerWouldIgnoreIsRefused(t *testing.T) {
	nodetest.ErrorSays(t, newRig(t, fakeBroker{}.listen(t)).sourceError(theQueue+", selector: n > 2"), "does not apply selectors")
	rabbit := rigOn(t, testbroker.Shared(t, testbroker.RabbitMQ))
	nodetest.ErrorSays(t, rabbit.sourceError(theQueue+", selector: n > 2"), "use a `filter` step")
	nodetest.ErrorSays(t, rabbit.sourceError(theQueue+", declare: false"), "amqp:not-found")
	_, err := rabbit.browser().Open(rabbit.ctx, rabbit.link)
	nodetest.ErrorSays(t, err, "without consuming")
	activeMQ := rigOn(t, testbroker.Shared(t, testbroker.ActiveMQ6))
	nodetest.ErrorSays(t, activeMQ.sourceError(theTopic+", durable: d, shared: true"), "no shared subscriptions")
}

func TestMistakesInSettings(t *testing.T) {
	r := newRig(t, "amqp10://localhost")
	nodetest.ErrorSays(t, fmt.Errorf("%v", r.load("queue: q, durable: d", "queue: r").Problems), "a queue has no subscriptions")
	nodetest.ErrorSays(t, fmt.Errorf("%v", r.load("selector: a", "queue: r").Problems), "no queue or topic")
}

func TestDurableSubscriptions(t *testing.T) {
	on(t, allBrokers, func(t *testing.T, r *rig) {
		durable := theTopic + `, durable: "${NAME}"`
		r.source(durable).Close()
		// go-amqp cannot decode a char, and would delete the subscription over it.
		char := &message.Message{BodyType: message.Map, Data: map[string]any{"c": message.Char('x')}}
		r.send(theTopic, char, nodetest.Text("kept"))
		passing, source := r.source(theTopic), r.source(durable)
		got := r.take(source, 2)
		expect(t, "while away", []any{got[0].Data, string(got[1].Body)}, []any{char.Data, "kept"})
		source.Close()

		r.send(theTopic, nodetest.Text("removed"))
		plan, _ := r.plan(durable, "queue: unused")
		testbroker.Must(t, plan.Unsubscribe(r.ctx))
		source = r.source(durable)
		r.send(theTopic, nodetest.Text("new"))
		expect(t, "after unsubscribing", bodies(r.take(source, 1)), []string{"new"})
		expect(t, "not durable", bodies(r.take(passing, 2)), []string{"removed", "new"})
	})
}

func TestSharedSubscriptionsSplitTheMessages(t *testing.T) {
	on(t, []testbroker.Kind{testbroker.Artemis, testbroker.RabbitMQ}, func(t *testing.T, r *rig) {
		forms := []string{`, shared: true, durable: "${NAME}"`}
		if r.Kind == testbroker.Artemis {
			forms = append(forms, ", shared: true")
		}
		r.link.Window = 1
		for _, form := range forms {
			r.name = testbroker.Name(t)
			first, second := r.source(theTopic+form), r.source(theTopic+form)
			r.send(theTopic, numbered(1, 2)...)
			expect(t, "first", bodies(r.take(first, 1)), []string{"1"})
			expect(t, "second", bodies(r.take(second, 1)), []string{"2"})
		}
	})
}

func (r *rig) browser() *nodes.SourcePlan {
	plan, err := flows.PlanSource(r.endpoint(func(e *nodes.Endpoint) { e.Queue, e.Browse = named(r.name), true }))
	testbroker.Must(r.t, err)
	return plan
}

func TestBrowsingShowsAllAndTakesNothing(t *testing.T) {
	on(t, jmsBrokers, func(t *testing.T, r *rig) {
		var all []*message.Message
		for _, count := range []int{0, 1, 100, 1250} { // nothing, part of a page, a whole one, many
			more := numbered(len(all)+1, count)
			r.send(theQueue, more...)
			all = append(all, more...)
			expect(t, "browsed", bodies(r.take(open(r, r.browser().Open), -1)), bodies(all))
		}
		expect(t, "left", bodies(r.take(r.source(theQueue), len(all))), bodies(all))
	})
}

func TestASourceTakesNoMoreThanItsWindow(t *testing.T) {
	r := rigOn(t, testbroker.Shared(t, testbroker.RabbitMQ))
	large := make([]*message.Message, 60)
	for i := range large {
		large[i] = &message.Message{Body: make([]byte, 100_000)}
	}
	r.send(theQueue, large...)
	for _, c := range []struct{ window, bytes, want int }{{5, 1 << 30, 5}, {1000, 1_050_000, 10}, {1000, 1, 1}} {
		r.link.Window, r.link.WindowBytes = c.window, c.bytes
		source := r.source(theQueue)
		for held := 0; held < c.want; {
			batch, err := source.Receive(r.ctx, make([]nodes.Received, 0, 100))
			testbroker.Must(t, err)
			held += len(batch)
		}
		testbroker.Must(t, source.(nodes.Syncer).Sync(r.ctx))
		_, unacked, err := r.QueueCounts(r.name)
		testbroker.Must(t, err)
		expect(t, "unacknowledged", unacked, c.want)
		source.Close()
	}
}

func TestSyncedAcknowledgementsOutlastACut(t *testing.T) {
	on(t, allBrokers, func(t *testing.T, r *rig) {
		r.send(theQueue, numbered(1, 30)...)
		direct, proxy := r.connection, testbroker.NewProxy(t, r.Addr(testbroker.AMQP10))
		r.connection = proxy.URL(testbroker.AMQP10)
		source := r.source(theQueue)
		r.take(source, 29)
		testbroker.Must(t, source.(nodes.Syncer).Sync(r.ctx))
		proxy.Cut()
		r.connection = direct
		expect(t, "left", bodies(r.take(r.source(theQueue), 1)), []string{"30"})
	})
}
func TestOnlyWhatWasNotAcknowledgedComesAgain(t *testing.T) {
	on(t, allBrokers, func(t *testing.T, r *rig) {
		r.send(theQueue, numbered(0, 8)...)
		source := r.source(theQueue)
		var acks []nodes.Ack
		for n := range 9 {
			batch, err := source.Receive(r.ctx, make([]nodes.Received, 0, 1))
			testbroker.Must(t, err)
			if !slices.Contains([]int{0, 4, 6}, n) {
				acks = append(acks, nodes.Ack{Receipt: batch[0].Receipt})
			}
		}
		testbroker.Must(t, source.Ack(r.ctx, acks))
		testbroker.Must(t, source.Close())
		r.send(theQueue, numbered(9, 9)...)
		expect(t, "left", slices.Sorted(slices.Values(bodies(r.take(r.source(theQueue), 4)))), []string{"0", "4", "6", "9"})
	})
}

func TestASuddenRunOfLargeMessagesStaysOutOfMemory(t *testing.T) {
	const size, count = 200_000, 30
	on(t, allBrokers, func(t *testing.T, r *rig) {
		r.link.WindowBytes = 3 * size
		r.send(theQueue, numbered(1, 2)...)
		from := r.source(theQueue)
		r.take(from, 2) // the credit is now for small ones
		r.send(theQueue, slices.Repeat([]*message.Message{{Body: make([]byte, size)}}, count)...)
		backlog := from.(*source).socket.backlog
		held := func() (bytes int) {
			backlog.change(func() { bytes = backlog.bytes })
			return bytes
		}
		testbroker.Eventually(t, "a full backlog", func() bool { return held() > r.link.WindowBytes })
		for range count {
			if bytes := held(); bytes > r.link.WindowBytes+2*size {
				t.Fatalf("the source holds %d bytes", bytes)
			}
			r.take(from, 1)
		}
	})
}

// The other tests that would notice an upgrade's renaming of the field need a broker.
func TestTheLibraryStillKeepsADeliverysNumber(t *testing.T) {
	expect(t, "number", idOf(nodes.Ack{Receipt: receipt{delivery: new(amqp.Message)}}), 0)
}
