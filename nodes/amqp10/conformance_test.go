package amqp10

import (
	"testing"

	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes/nodetest"
)

func TestConformance(t *testing.T) {
	for _, kind := range allBrokers {
		t.Run(string(kind), func(t *testing.T) {
			b := testbroker.Private(t, kind, testbroker.Options{})
			proxy, jms := testbroker.NewProxy(t, b.Addr(testbroker.AMQP10)), kind != testbroker.RabbitMQ
			suite := nodetest.Suite{
				Connector:  Connector,
				Connection: proxy.URL(testbroker.AMQP10),
				Can: nodetest.Abilities{
					Headers: nodetest.Writable, Properties: true, TypedProperties: true, Hops: true, Binary: true,
					Window: true, Compete: true, Computed: true, Topics: true, Durable: true, Replies: true,
					Selectors: jms, Browse: jms, ExactlyOnce: kind == testbroker.Artemis,
				},
				Cut:       func(*testing.T) { proxy.Cut() },
				Strand:    func(*testing.T) { proxy.Strand() },
				Stall:     func(*testing.T) func() { proxy.Stall(); return proxy.Restore },
				Restart:   func(t *testing.T) { testbroker.Must(t, b.Restart()) },
				Unfit:     []*message.Message{{Headers: message.Headers{Type: "\xff"}}},
				Forbidden: []string{"a,b", "*", ">", "#", "topic://a", "a::b", "a?consumer.exclusive=true"},
			}
			if kind == testbroker.Artemis {
				suite.Skip = map[string]string{"reply to nobody": "the broker makes any queue that a client names"}
			}
			suite.Run(t)
		})
	}
}
