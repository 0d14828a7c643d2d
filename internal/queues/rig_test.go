package queues

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/flows"
	"flowbridge/internal/job"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/amqp"
	"flowbridge/nodes/amqp10"
	"flowbridge/nodes/jms"
	"flowbridge/nodes/nats"
	"flowbridge/nodes/stomp"
)

func connect(t *testing.T, b *testbroker.Broker, protocol testbroker.Protocol) *nodes.Connection {
	t.Helper()
	var settings any
	if protocol == testbroker.JMS {
		p := b.Provider(t)
		property := "brokerURL"
		if b.Kind == testbroker.OpenMQ {
			property = "imqAddressList"
		}
		own := map[string]any{"jars": p.Jars, "factory": map[string]any{"class": p.Factory, "properties": map[string]string{property: p.URL}}}
		settings = map[string]any{"username": testbroker.User, "password": testbroker.Password, "jms": own}
	} else {
		settings = b.URL(protocol)
	}
	file, err := json.Marshal(map[string]any{"connections": map[string]any{"broker": settings}})
	testbroker.Must(t, err)
	kinds := nodes.Kinds{Connectors: []nodes.Connector{amqp.Connector, amqp10.Connector, stomp.Connector, jms.Connector, nats.Connector}}
	loaded := flows.NewLoader(flows.Options{Kinds: kinds}).LoadText("connections.json", file)
	if len(loaded.Problems) > 0 {
		t.Fatal(loaded.Problems)
	}
	return loaded.Connections[0]
}

func choose(t *testing.T, c *nodes.Connection, name string, choice Choice) *Queue {
	t.Helper()
	q, err := Choose(c, name, choice)
	testbroker.Must(t, err)
	return q
}

func newTracker() *job.Tracker { return job.NewTracker(func(job.Progress) {}) }

// numbers lists those below count that keep holds for.
func numbers(count int, keep func(int) bool) (kept []int) {
	for n := range count {
		if keep == nil || keep(n) {
			kept = append(kept, n)
		}
	}
	return kept
}

func same(t *testing.T, what string, got, want []int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: %d messages, want %d\n got %v\nwant %v", what, len(got), len(want), got[:min(len(got), 30)], want[:min(len(want), 30)])
	}
}

func numberIn(t *testing.T, body []byte) int {
	t.Helper()
	var fields struct{ N int }
	testbroker.Must(t, json.Unmarshal(body, &fields))
	return fields.N
}

// A rabbit is an independent client of RabbitMQ.
type rabbit struct {
	*testing.T
	*testbroker.Broker
	channel *amqp091.Channel
}

func newRabbit(t *testing.T) rabbit {
	b := testbroker.Shared(t, testbroker.RabbitMQ)
	conn, err := amqp091.Dial(b.URL(testbroker.AMQP))
	testbroker.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	testbroker.Must(t, err)
	testbroker.Must(t, channel.Confirm(false))
	return rabbit{t, b, channel}
}

// fill declares a queue with count numbered messages, whose property `home` is what home gives.
func (r rabbit) fill(arguments amqp091.Table, count int, home func(int) string) string {
	name := testbroker.Name(r.T)
	_, err := r.channel.QueueDeclare(name, true, false, false, false, arguments)
	testbroker.Must(r.T, err)
	var confirms []*amqp091.DeferredConfirmation
	for n := range count {
		m := amqp091.Publishing{DeliveryMode: amqp091.Persistent, MessageId: fmt.Sprint("m", n), Body: fmt.Appendf(nil, `{"n":%d}`, n)}
		if home != nil {
			m.Headers = amqp091.Table{"home": home(n)}
		}
		confirm, err := r.channel.PublishWithDeferredConfirm("", name, true, false, m)
		testbroker.Must(r.T, err)
		confirms = append(confirms, confirm)
	}
	for _, confirm := range confirms {
		if !confirm.Wait() {
			r.Fatal("a message was refused")
		}
	}
	return name
}

// settle waits for what was handed back, and for no more than that.
func (r rabbit) settle(name string, count int) {
	r.Helper()
	testbroker.Eventually(r.T, fmt.Sprint(count, " messages in ", name), func() bool {
		state, err := r.channel.QueueDeclarePassive(name, true, false, false, false, nil)
		testbroker.Must(r.T, err)
		return state.Messages == count && state.Consumers == 0
	})
}

func (r rabbit) holds(name string, want []int) {
	r.Helper()
	r.settle(name, len(want))
	deliveries, err := r.channel.Consume(name, "", true, false, false, false, nil)
	testbroker.Must(r.T, err)
	var got []int
	for range want {
		got = append(got, numberIn(r.T, (<-deliveries).Body))
	}
	same(r.T, name, got, want)
}
