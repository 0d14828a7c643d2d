package amqp

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
)

func bodies(batch []nodes.Received) (list []string) {
	for _, received := range batch {
		list = append(list, string(received.Message.Body))
	}
	return list
}

func TestOnlyWhatWasNotAcknowledgedComesAgain(t *testing.T) {
	for queueType, secondCount := range map[string]int{"classic": 0, "quorum": 2} {
		t.Run(queueType, func(t *testing.T) {
			r := sharedRabbit(t)
			q := r.queue(amqp091.Table{amqp091.QueueTypeArg: queueType})
			r.publish("", q, numbered(6)...)
			from := r.source(fromQueue(q))
			got := r.receive(from, 6)
			ack := func(n int, prefix bool) nodes.Ack { return nodes.Ack{Receipt: got[n].Receipt, Prefix: prefix} }
			must(t, from.Ack(r.ctx, []nodes.Ack{ack(1, false)}))
			must(t, from.Ack(r.ctx, []nodes.Ack{ack(0, true), ack(2, true), ack(4, false)}))
			must(t, from.Close())

			again := r.receive(r.source(fromQueue(q)), 2)
			expect(t, "bodies", bodies(again), []string{"3", "5"})
			h := again[0].Message.Headers
			expect(t, "redelivery", []any{got[3].Message.Headers.DeliveryCount, h.Redelivered, h.DeliveryCount}, []any{1, true, secondCount})
			expect(t, "properties", again[0].Message.Properties, nil)
			expect(t, "losses reported", len(r.lost), 0)
		})
	}
}

func TestTheBacklogStaysInTheBroker(t *testing.T) {
	const size = 100_000
	r := sharedRabbit(t)
	r.link.Window, r.link.WindowBytes = 50, 5*size
	q, messages := r.queue(nil), numbered(60)
	for i := range messages {
		messages[i].Body = make([]byte, size)
	}
	r.publish("", q, messages...)
	from := r.source(fromQueue(q))
	expect(t, "waiting before the first Receive", r.depth(q), 60)

	first := r.receive(from, 1)[0]
	testbroker.Eventually(t, "the broker to fill the window", func() bool { return r.depth(q) == 10 })
	var held int
	from.inbox.change(func() { held = from.inbox.bytes })
	if held > r.link.WindowBytes {
		t.Errorf("the source holds %d bytes", held)
	}

	must(t, from.Ack(r.ctx, []nodes.Ack{{Receipt: first.Receipt, Prefix: true}}))
	must(t, from.Sync(r.ctx)) // its answer is behind what the source has not read
	must(t, from.Close())
	testbroker.Eventually(t, "the rest to be handed back", func() bool { return r.depth(q) == 59 })
}

func TestADeletedQueueEndsTheSource(t *testing.T) {
	r := sharedRabbit(t)
	q := r.queue(nil)
	from := r.source(fromQueue(q))
	r.publish("", q, numbered(1)...)
	r.receive(from, 1)
	_, err := r.far.QueueDelete(q, false, false, false)
	must(t, err)
	expectError(t, await(r, r.lost), "deleted")
	_, err = from.Receive(r.ctx, make([]nodes.Received, 0, 1))
	expectError(t, err, "deleted")
}

func TestADurableSubscriptionFollowsItsTopic(t *testing.T) {
	r := sharedRabbit(t)
	a, b := testbroker.Name(t), testbroker.Name(t)
	s := &subscription{connection: r.connection, queue: queue{name: testbroker.Name(t), declare: true}, topic: a}
	say := func(topic, body string) { r.publish("amq.topic", topic, amqp091.Publishing{Body: []byte(body)}) }
	must(t, r.source(s).Close())
	must(t, r.source(s).Close())
	say(a, "while away")

	s.topic = b + ".*"
	from := r.source(s)
	say(a, "old topic")
	say(b+".x", "new topic")
	got := r.receive(from, 2)
	expect(t, "bodies", bodies(got), []string{"while away", "new topic"})
	expect(t, "destination", got[1].Message.Headers.Destination, b+".x")

	expectError(t, s.unsubscribe(r.ctx), "in use")
	must(t, from.Close())
	must(t, s.unsubscribe(r.ctx))
	expectError(t, s.unsubscribe(r.ctx), "no subscription")
	expectError(t, r.far.ExchangeDeclarePassive(s.fanout(), "fanout", true, false, true, false, nil), "NOT_FOUND")
}

func TestDeclaring(t *testing.T) {
	r := sharedRabbit(t)
	name := testbroker.Name(t)
	quorum := amqp091.Table{amqp091.QueueTypeArg: "quorum", "x-max-length": int64(5)}
	s := &subscription{connection: r.connection, queue: queue{name: name, arguments: quorum}, bindings: []binding{{exchange: exchange{name: name}, key: "k"}}}
	open := func() error { _, err := s.open(r.ctx, r.link); return err }
	expectError(t, open(), "declare: false")
	s.queue.declare = true
	expectError(t, open(), "exchange_type")
	s.bindings[0].kind = "direct"
	from := r.source(s)

	r.publish(name, "k", numbered(1)...)
	expect(t, "bodies", bodies(r.receive(from, 1)), []string{"0"})
	_, err := r.far.QueueDeclare(name, true, false, false, false, quorum) // fails unless it was declared just so
	must(t, err)
	must(t, r.send(r.sink(intoQueue(name)), nodes.Address{Name: name}, text("used as it is")).Err)
}

func TestAStreamIsRefused(t *testing.T) {
	r := sharedRabbit(t)
	for _, queueType := range []string{"classic", "quorum", "stream"} {
		q := r.queue(amqp091.Table{amqp091.QueueTypeArg: queueType})
		from := r.source(fromQueue(q))
		var err error
		testbroker.Eventually(t, "a delivery", func() bool { // a stream gives only what comes after the first Receive
			r.publish("", q, amqp091.Publishing{Headers: amqp091.Table{"x-stream-offset": int64(0)}})
			ctx, cancel := context.WithTimeout(r.ctx, 100*time.Millisecond)
			defer cancel()
			_, err = from.Receive(ctx, make([]nodes.Received, 0, 1))
			return !errors.Is(err, context.DeadlineExceeded)
		})
		if queueType == "stream" {
			expectError(t, err, "is a stream")
		} else {
			must(t, err)
		}
	}
}

func TestASyncThatWasGivenUpHoldsUpNoAck(t *testing.T) {
	r := sharedRabbit(t)
	r.link.WindowBytes = 1
	proxy := r.proxy()
	from := r.source(fromQueue(r.queue(nil)))
	r.publish("", from.queue, numbered(5)...)
	first := r.receive(from, 1)
	testbroker.Eventually(t, "the broker to send them all", func() bool { return r.depth(from.queue) == 0 })
	proxy.StallReplies()
	r.publish("", from.queue, numbered(5)...)
	testbroker.Eventually(t, "the broker to send more", func() bool { return r.depth(from.queue) == 0 })
	impatient, cancel := context.WithTimeout(r.ctx, 100*time.Millisecond)
	defer cancel()
	expectError(t, from.Sync(impatient), "deadline")
	proxy.Restore()

	acked := make(chan error, 1)
	go func() { acked <- from.Ack(r.ctx, []nodes.Ack{{Receipt: first[0].Receipt}}) }()
	must(t, await(r, acked))
}
