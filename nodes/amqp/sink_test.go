package amqp

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
)

func TestReturnsAreMatchedToTheirMessages(t *testing.T) {
	r := sharedRabbit(t)
	q := r.queue(nil)
	must(t, r.far.QueueBind(q, q, "amq.direct", false, nil))
	must(t, r.far.QueueBind(q, "", "amq.headers", false, amqp091.Table{"to": q}))
	for name, route := range map[string]func(*nodes.Delivery, string){
		"by key": func(d *nodes.Delivery, to string) { d.Address = nodes.Address{Name: "amq.direct", Key: to} },
		"by header alone": func(d *nodes.Delivery, to string) {
			d.Address.Name = "amq.headers"
			d.Message.Properties = message.Properties{{Name: "to", Value: to}, {Name: "at", Value: time.Unix(5, 0).UTC()}}
			d.Message.TargetVendor = message.Properties{{Name: "BCC", Value: "nobody"}}
		},
	} {
		to := r.sink(&target{kind: toExchange})
		all := make([]nodes.Delivery, r.link.Window)
		var waits []nodes.Wait
		for n := range all {
			all[n].Message = text("the same body")
			route(&all[n], []string{q, "nowhere"}[n%2])
			if n%25 == 24 {
				wait, err := to.Send(r.ctx, all[n-24:n+1])
				must(t, err)
				waits = append(waits, wait)
			}
		}
		for _, wait := range waits {
			must(t, wait(r.ctx))
		}
		for n, d := range all {
			if want := []string{"confirmed", "refusal"}[n%2]; outcome(d) != want {
				t.Fatalf("%s: message %d: got %s, want %s", name, n, outcome(d), want)
			}
		}
	}
	expect(t, "delivered", r.depth(q), r.link.Window)
}

func TestOnlyAComputedDestinationIsTheMessagesFault(t *testing.T) {
	r := sharedRabbit(t)
	missing := testbroker.Name(t)
	for name, c := range map[string]struct {
		to      *target
		address nodes.Address
		want    string
	}{
		"computed queue":    {&target{}, nodes.Address{Name: missing}, "refusal"},
		"computed exchange": {&target{kind: toExchange, computedExchange: true}, nodes.Address{Name: missing}, "refusal"},
		"fixed key":         {&target{kind: toExchange, fixed: true}, nodes.Address{Name: "amq.direct", Key: missing}, "outage"},
		"reply queue":       {&target{kind: toReplies}, nodes.Address{Name: missing}, "refusal"},
		"unheard topic":     {&target{kind: toTopic}, nodes.Address{Name: missing}, "confirmed"},
	} {
		expect(t, name, outcome(r.send(r.sink(c.to), c.address, text("a"))), c.want)
	}
}

func TestADeletedDestinationEndsTheSinkSoThatItIsDeclaredAgain(t *testing.T) {
	r := sharedRabbit(t)
	name := testbroker.Name(t)
	sinks := []nodes.Sink{r.sink(intoQueue(name)), r.sink(&target{kind: toExchange, exchange: exchange{name, "direct"}})}
	_, err := r.far.QueueDelete(name, false, false, false)
	must(t, err)
	must(t, r.far.ExchangeDelete(name, false, false))
	for _, to := range sinks {
		batch := deliveries(name, 1)
		err := r.trySend(to, batch)
		expectError(t, err, name)
		expect(t, "kind", nodes.KindOf(err), nodes.KindOutage)
		expect(t, "verdict", outcome(batch[0]), "in doubt")
	}
}

func TestAFullQueueIsAnOutage(t *testing.T) {
	r := sharedRabbit(t)
	q := r.queue(amqp091.Table{"x-max-length": int32(1), "x-overflow": "reject-publish"})
	batch := deliveries(q, 2)
	must(t, r.trySend(r.sink(intoQueue(q)), batch))
	expect(t, "verdicts", []string{outcome(batch[0]), outcome(batch[1])}, []string{"confirmed", "outage"})
}

func TestAnOversizedMessageIsRefused(t *testing.T) {
	r := sharedRabbit(t)
	q := r.queue(nil)
	batch := deliveries(q, 2)
	batch[0].Message.Body = make([]byte, message.MaxSize+1) // past the default of every version
	expectError(t, r.trySend(r.sink(intoQueue(q)), batch), "larger than")
	expect(t, "verdicts", []string{outcome(batch[0]), outcome(batch[1])}, []string{"refusal", "in doubt"})
}

func TestUnconfirmedMessagesStayInDoubt(t *testing.T) {
	r := sharedRabbit(t)
	q, proxy := r.queue(nil), r.proxy()
	to, batch := r.sink(intoQueue(q)), deliveries(q, 10)
	proxy.StallReplies()
	wait, err := to.Send(r.ctx, batch)
	must(t, err)
	testbroker.Eventually(t, "the broker to have them", func() bool { return r.depth(q) == len(batch) })
	proxy.Cut()
	expectError(t, wait(r.ctx), "connection")
	for n, d := range batch {
		expect(t, strconv.Itoa(n), outcome(d), "in doubt")
	}
}

func TestABlockedBroker(t *testing.T) {
	r := sharedRabbit(t)
	r.connection.Heartbeat = 2 * time.Second
	q := r.queue(nil)
	resumed, closed, cancelled := r.sink(intoQueue(q)), r.sink(&target{}), r.sink(&target{})
	must(t, r.SetMemoryAlarm(true))
	t.Cleanup(func() { must(t, r.SetMemoryAlarm(false)) })

	// Each batch is larger than the sockets' buffers, so the writes themselves block.
	start := func(ctx context.Context, to nodes.Sink) ([]nodes.Delivery, chan error) {
		batch, done := deliveries(q, 20), make(chan error, 1)
		for _, d := range batch {
			d.Message.Body = make([]byte, 1<<20)
		}
		go func() {
			wait, err := to.Send(ctx, batch)
			if err == nil {
				err = wait(ctx)
			}
			done <- err
		}()
		expect(t, "reason", await(r, r.blocked), "low on memory")
		return batch, done
	}
	batch, resumedDone := start(r.ctx, resumed)
	_, closedDone := start(r.ctx, closed)
	must(t, closed.Close())
	expectError(t, await(r, closedDone), "")
	ctx, cancel := context.WithTimeout(r.ctx, 2*r.connection.Heartbeat)
	defer cancel()
	_, cancelledDone := start(ctx, cancelled)
	expectError(t, await(r, cancelledDone), "deadline")

	// More than two heartbeats have passed, and the first connection must have outlasted them.
	must(t, r.SetMemoryAlarm(false))
	must(t, await(r, resumedDone))
	expect(t, "reason", await(r, r.blocked), "")
	for n, d := range batch {
		expect(t, strconv.Itoa(n), outcome(d), "confirmed")
	}
}

func TestRepliesReachTemporaryAndDirectQueues(t *testing.T) {
	r := sharedRabbit(t)
	replies, inbox := r.sink(&target{kind: toReplies}), r.source(&subscription{})
	must(t, r.send(replies, nodes.Address{Name: inbox.ReplyTo()}, text("temporary")).Err)
	expect(t, "reply", string(r.receive(inbox, 1)[0].Message.Body), "temporary")

	service := r.queue(nil)
	answers, err := r.far.Consume(directReplyTo, "", true, false, false, false, nil)
	must(t, err)
	r.publish("", service, amqp091.Publishing{ReplyTo: directReplyTo})
	request := r.receive(r.source(fromQueue(service)), 1)[0].Message
	must(t, r.send(replies, nodes.Address{Name: request.Headers.ReplyTo}, text("direct")).Err)
	expect(t, "reply", string(await(r, answers).Body), "direct")
}
