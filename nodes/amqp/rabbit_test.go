package amqp

import (
	"context"
	"log/slog"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
)

var must = testbroker.Must

// A rabbit is a real broker, with a plain amqp091-go client as the far end.
type rabbit struct {
	t *testing.T
	*testbroker.Broker
	far        *amqp091.Channel
	connection *nodes.Connection
	link       nodes.Link
	lost       chan error
	blocked    chan string
	ctx        context.Context
}

func sharedRabbit(t *testing.T) *rabbit {
	return newRabbit(t, testbroker.Shared(t, testbroker.RabbitMQ))
}

func newRabbit(t *testing.T, broker *testbroker.Broker) *rabbit {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	r := &rabbit{t: t, Broker: broker, lost: make(chan error, 100), blocked: make(chan string, 16), ctx: ctx}
	r.connection = &nodes.Connection{
		Name: "rabbit", Servers: servers(broker.Addr(testbroker.AMQP)), Own: &ConnectionSettings{TopicExchange: "amq.topic"},
		Username: testbroker.User, Password: testbroker.Password, Fingerprint: testbroker.Name(t),
	}
	r.link = nodes.Link{
		Window: 1000, WindowBytes: 32 << 20, Log: slog.New(slog.DiscardHandler),
		Lost: func(err error) { r.lost <- err }, Blocked: func(reason string) { r.blocked <- reason },
	}
	r.connectFarEnd()
	return r
}

func (r *rabbit) connectFarEnd() {
	conn, err := amqp091.Dial(r.URL(testbroker.AMQP))
	must(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	r.far, err = conn.Channel()
	must(r.t, err)
	must(r.t, r.far.Confirm(false))
}

func servers(addrs ...string) (list []nodes.Server) {
	for _, addr := range addrs {
		list = append(list, nodes.Server{URL: &url.URL{Scheme: "amqp", Host: addr}})
	}
	return list
}

// proxy puts a proxy between the connector and the broker.
func (r *rabbit) proxy() *testbroker.Proxy {
	p := testbroker.NewProxy(r.t, r.Addr(testbroker.AMQP))
	r.connection.Servers = servers(p.Addr())
	return p
}

func (r *rabbit) queue(arguments amqp091.Table) string {
	r.t.Helper()
	q, err := r.far.QueueDeclare(testbroker.Name(r.t), true, false, false, false, arguments)
	must(r.t, err)
	return q.Name
}

func (r *rabbit) publish(exchange, key string, messages ...amqp091.Publishing) {
	r.t.Helper()
	var last *amqp091.DeferredConfirmation
	for _, m := range messages {
		var err error
		last, err = r.far.PublishWithDeferredConfirm(exchange, key, false, false, m)
		must(r.t, err)
	}
	if !last.Wait() {
		r.t.Fatal("the broker refused the far end's message")
	}
}

func (r *rabbit) get(queue string) (d amqp091.Delivery) {
	r.t.Helper()
	testbroker.Eventually(r.t, "a message in "+queue, func() (found bool) {
		var err error
		d, found, err = r.far.Get(queue, true)
		must(r.t, err)
		return found
	})
	return d
}

func (r *rabbit) depth(queue string) int {
	r.t.Helper()
	q, err := r.far.QueueDeclarePassive(queue, true, false, false, false, nil)
	must(r.t, err)
	return q.Messages
}

func (r *rabbit) source(s *subscription) *source {
	r.t.Helper()
	s.connection = r.connection
	opened, err := s.open(r.ctx, r.link)
	must(r.t, err)
	r.t.Cleanup(func() { opened.Close() })
	return opened.(*source)
}

func (r *rabbit) sink(to *target) nodes.Sink {
	r.t.Helper()
	to.connection = r.connection
	opened, err := openSink(r.ctx, to, r.link)
	must(r.t, err)
	r.t.Cleanup(func() { opened.Close() })
	return opened
}

func fromQueue(name string) *subscription {
	return &subscription{queue: queue{name: name, declare: true}}
}
func intoQueue(name string) *target {
	return &target{fixed: true, queue: queue{name: name, declare: true}}
}

func (r *rabbit) receive(from *source, count int) (all []nodes.Received) {
	r.t.Helper()
	for len(all) < count {
		batch, err := from.Receive(r.ctx, make([]nodes.Received, 0, count-len(all)))
		must(r.t, err)
		all = append(all, batch...)
	}
	return all
}

func (r *rabbit) trySend(to nodes.Sink, batch []nodes.Delivery) error {
	wait, err := to.Send(r.ctx, batch)
	if wait == nil {
		return err
	}
	return wait(r.ctx)
}

// send returns the delivery with its verdict.
func (r *rabbit) send(to nodes.Sink, address nodes.Address, m *message.Message) nodes.Delivery {
	r.t.Helper()
	batch := []nodes.Delivery{{Message: m, Address: address}}
	must(r.t, r.trySend(to, batch))
	return batch[0]
}

func await[V any](r *rabbit, events <-chan V) (event V) {
	r.t.Helper()
	select {
	case event = <-events:
	case <-r.ctx.Done():
		r.t.Fatal("the connector reported nothing")
	}
	return event
}

// outcome names a verdict.
func outcome(d nodes.Delivery) string {
	if d.Verdict == nodes.Failed {
		return [...]string{"unmarked", "outage", "refusal", "bad message"}[nodes.KindOf(d.Err)]
	}
	return [...]string{"in doubt", "confirmed"}[d.Verdict]
}

func text(body string) *message.Message {
	return &message.Message{BodyType: message.Text, Body: []byte(body)}
}

func numbered(count int) []amqp091.Publishing {
	messages := make([]amqp091.Publishing, count)
	for n := range messages {
		messages[n].Body = []byte(strconv.Itoa(n))
	}
	return messages
}

func deliveries(queue string, count int) []nodes.Delivery {
	batch := make([]nodes.Delivery, count)
	for n := range batch {
		batch[n] = nodes.Delivery{Message: text(strconv.Itoa(n)), Address: nodes.Address{Name: queue}}
	}
	return batch
}
