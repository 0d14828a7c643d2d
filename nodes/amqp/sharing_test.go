package amqp

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
)

// crowd uses up the connections that are not shared.
func (r *rabbit) crowd() {
	q := r.queue(nil)
	for range nodes.OwnConnections {
		r.source(fromQueue(q))
		r.sink(&target{})
	}
}

func (r *rabbit) acknowledge(from *source, batch []nodes.Received) {
	r.t.Helper()
	acks := make([]nodes.Ack, len(batch))
	for i, received := range batch {
		acks[i] = nodes.Ack{Receipt: received.Receipt, Prefix: true}
	}
	must(r.t, from.Ack(r.ctx, acks))
}

// carries checks that a message goes from a sink to a source.
func (r *rabbit) carries(to nodes.Sink, from *source) {
	r.t.Helper()
	expect(r.t, "verdict", outcome(r.send(to, nodes.Address{Name: from.queue}, text("through"))), "confirmed")
	got := r.receive(from, 1)
	expect(r.t, "bodies", bodies(got), []string{"through"})
	r.acknowledge(from, got)
}

func TestManyLinksShareFewConnections(t *testing.T) {
	r := sharedRabbit(t)
	proxy := r.proxy()
	r.crowd()
	var sources []*source
	var sinks []nodes.Sink
	for range maxSharers + 1 {
		sources, sinks = append(sources, r.source(fromQueue(r.queue(nil)))), append(sinks, r.sink(&target{}))
	}
	for i := range sources {
		r.carries(sinks[i], sources[i])
	}
	expect(t, "connections", proxy.Open(), 2*(nodes.OwnConnections+2))
	r.link.Alone = true
	r.sink(&target{})
	expect(t, "with one that is alone", proxy.Open(), 2*(nodes.OwnConnections+2)+1)

	for i := range sources {
		must(t, errors.Join(sources[i].Close(), sinks[i].Close()))
	}
	testbroker.Eventually(t, "the shared ones to close", func() bool { return proxy.Open() == 2*nodes.OwnConnections+1 })
	expect(t, "losses reported", len(r.lost), 0)
}

func TestOneLinksEndLeavesItsNeighboursAlone(t *testing.T) {
	r := sharedRabbit(t)
	r.crowd()
	closed, kept := r.source(fromQueue(r.queue(nil))), r.source(fromQueue(r.queue(nil)))
	for _, from := range []*source{closed, kept} {
		r.publish("", from.queue, numbered(3)...)
	}
	r.acknowledge(closed, r.receive(closed, 3)[:1])
	held := r.receive(kept, 3)
	must(t, closed.Close())
	testbroker.Eventually(t, "two to be handed back", func() bool { return r.depth(closed.queue) == 2 })
	expect(t, "the neighbour's handed back", r.depth(kept.queue), 0)
	r.acknowledge(kept, held)

	// Each of these ends while it still has messages to write.
	neighbour := r.sink(&target{})
	for range 10 {
		expectError(t, r.trySend(r.sink(&target{kind: toExchange}), deliveries("no such exchange", 1000)), "NOT_FOUND")
		expectError(t, await(r, r.lost), "NOT_FOUND")
		to := r.sink(&target{})
		_, err := to.Send(r.ctx, deliveries(closed.queue, 300))
		must(t, errors.Join(err, to.Close()))
	}
	r.carries(neighbour, kept)
}

func TestASourceThatOutgrowsItsShareMovesAndStallsNobody(t *testing.T) {
	const size, count = 100_000, 40
	r := sharedRabbit(t)
	r.crowd()
	r.link.WindowBytes = 5 * size
	large, messages := fromQueue(r.queue(nil)), numbered(count)
	for n := range messages {
		messages[n].MessageId, messages[n].Body = strconv.Itoa(n), make([]byte, size)
	}
	r.publish("", large.queue.name, messages...)
	slow, neighbour := r.source(large), r.source(fromQueue(r.queue(nil)))
	got := r.receive(slow, 1)
	testbroker.Eventually(t, "the inbox to overflow", func() (overflowed bool) {
		slow.inbox.change(func() { overflowed = slow.inbox.overflowed })
		return overflowed
	})
	r.carries(r.sink(&target{}), neighbour)

	for acknowledged := 0; ; {
		r.acknowledge(slow, got[acknowledged:])
		acknowledged = len(got)
		batch, err := slow.Receive(r.ctx, make([]nodes.Received, 0, count))
		if got = append(got, batch...); err != nil {
			expectError(t, err, "one of its own")
			break
		}
	}
	if len(got) > 6 {
		t.Errorf("it held %d messages", len(got))
	}
	must(t, slow.Close())
	moved := r.source(large)
	expect(t, "shares again", moved.seat.Shared, false)
	for n, received := range append(got, r.receive(moved, count-len(got))...) {
		expect(t, "id", received.Message.Headers.MessageID, strconv.Itoa(n))
	}
}

func TestAQueueThatMayEndWithItsConsumerIsNeverOutgrown(t *testing.T) {
	const size, count = 100_000, 20
	r := sharedRabbit(t)
	r.crowd()
	r.link.WindowBytes = 2 * size
	messages, limited := slices.Repeat([]amqp091.Publishing{{Body: make([]byte, size)}}, count), amqp091.Table{"x-max-length": 1000}
	for _, c := range []struct{ durable, declare bool }{{true, true}, {false, true}, {true, false}} {
		const autoDelete = true
		q, err := r.far.QueueDeclare(testbroker.Name(t), c.durable, autoDelete, false, false, limited)
		must(t, err)
		r.publish("", q.Name, messages...)
		from := r.source(&subscription{queue: queue{name: q.Name, declare: c.declare}})
		for range count {
			r.acknowledge(from, r.receive(from, 1))
		}
		expect(t, "shared", from.seat.Shared, false)
	}
	expect(t, "a lasting queue with other arguments shares", r.source(fromQueue(r.queue(limited))).seat.Shared, true)
}

func TestAStuckQueueStallsOnlyItsOwnSink(t *testing.T) {
	r := sharedRabbit(t)
	r.crowd()
	q := r.queue(nil)
	stuck, neighbour := r.sink(intoQueue(q)), r.sink(&target{})
	r.link.Window = 2000
	must(t, r.trySend(stuck, deliveries(q, 199))) // the most that leaves the broker's credit unrenewed
	tell := func(verb string) {
		_, err := r.Eval(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<%q>>)), sys:%s(amqqueue:get_pid(Q))`, q, verb)
		must(t, err)
	}
	tell("suspend")
	done := make(chan error)
	go func() { done <- r.trySend(stuck, deliveries(q, r.link.Window)) }()
	from := r.source(fromQueue(r.queue(nil)))
	for range 20 {
		r.carries(neighbour, from)
	}
	tell("resume")
	must(t, await(r, done))
	expect(t, "messages", r.depth(q), 199+r.link.Window)
}

func TestASharerEndsInTimeWhileTheBrokerIsBlocked(t *testing.T) {
	r := sharedRabbit(t)
	r.crowd()
	q := r.queue(nil)
	closed, kept := r.sink(&target{}), r.sink(&target{})
	must(t, r.SetMemoryAlarm(true))
	t.Cleanup(func() { must(t, r.SetMemoryAlarm(false)) })
	batch := deliveries(q, 20)
	for _, d := range batch {
		d.Message.Body = make([]byte, 1<<20)
	}
	wait, err := kept.Send(r.ctx, batch)
	must(t, err)
	expect(t, "reasons", []string{await(r, r.blocked), await(r, r.blocked)}, []string{"low on memory", "low on memory"})

	impatient, cancel := context.WithTimeout(r.ctx, 100*time.Millisecond)
	defer cancel()
	_, err = openSink(impatient, &target{connection: r.connection}, r.link)
	expectError(t, err, "deadline")
	expect(t, "a newcomer's reason", await(r, r.blocked), "low on memory")
	must(t, closed.Close())

	must(t, r.SetMemoryAlarm(false))
	must(t, wait(r.ctx))
	expect(t, "verdict", outcome(batch[19]), "confirmed")
}

func TestASharedConnectionsLossReachesEveryLink(t *testing.T) {
	r := sharedRabbit(t)
	proxy := r.proxy()
	r.crowd()
	q := r.queue(nil)
	r.source(fromQueue(q))
	r.source(fromQueue(q))
	proxy.Cut()
	for range 2*nodes.OwnConnections + 2 {
		expectError(t, await(r, r.lost), "connection")
	}
	r.carries(r.sink(&target{}), r.source(fromQueue(q))) // the broken ones are not closed yet
}

func TestAfterAFaultThatEndsAConnectionItsLinksStopSharing(t *testing.T) {
	r := sharedRabbit(t)
	r.crowd()
	culprit, neighbour := fromQueue(r.queue(nil)), fromQueue(r.queue(nil))
	r.source(neighbour)
	r.carries(r.sink(&target{}), r.source(culprit))
	_, err := r.Eval(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<%q>>)), exit(element(1, hd(rabbit_amqqueue:consumers(Q))), kill)`, culprit.queue.name)
	must(t, err)
	expectError(t, await(r, r.lost), "INTERNAL_ERROR")
	expectError(t, await(r, r.lost), "INTERNAL_ERROR")
	expect(t, "sharing", []bool{r.source(culprit).seat.Shared, r.source(neighbour).seat.Shared}, []bool{false, false})
}
