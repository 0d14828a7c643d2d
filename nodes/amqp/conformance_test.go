package amqp

import (
	"strconv"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes/nodetest"
)

func TestConformance(t *testing.T) {
	broker := testbroker.Private(t, testbroker.RabbitMQ, testbroker.Options{})
	for _, queueType := range []string{"classic", "quorum"} {
		t.Run(queueType, func(t *testing.T) {
			proxy := testbroker.NewProxy(t, broker.Addr(testbroker.AMQP))
			_, err := broker.Eval(`ok = rabbit_vhost:update_metadata(<<"/">>, #{default_queue_type => <<%q>>}, <<"test">>)`, queueType)
			must(t, err)
			suite := nodetest.Suite{
				Connector:  Connector,
				Connection: strconv.Quote(proxy.URL(testbroker.AMQP)),
				Can: nodetest.Abilities{
					Headers: nodetest.Writable, Properties: true, TypedProperties: true, Hops: true, Binary: true, Window: true,
					Compete: true, Computed: true, Topics: true, Durable: true, Replies: true,
				},
				Put: func(t *testing.T, name string, messages []*message.Message) {
					bodies := make([]amqp091.Publishing, len(messages))
					for i, m := range messages {
						bodies[i].Body = m.Body
					}
					newRabbit(t, broker).publish("", name, bodies...)
				},
				Take: func(t *testing.T, name string, count int) (messages []*message.Message) {
					r := newRabbit(t, broker)
					for range count {
						messages = append(messages, &message.Message{Body: r.get(name).Body})
					}
					return messages
				},
				Cut:       func(*testing.T) { proxy.Cut() },
				Strand:    func(*testing.T) { proxy.Strand() },
				Stall:     func(*testing.T) func() { proxy.Stall(); return proxy.Restore },
				Restart:   func(t *testing.T) { must(t, broker.Restart()) },
				Unfit:     []*message.Message{{Headers: message.Headers{CorrelationID: strings.Repeat("x", 256)}}},
				Forbidden: []string{"a\nb"},
			}
			suite.Run(t)
		})
	}
}
