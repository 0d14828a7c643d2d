package stomp

import (
	"fmt"
	"slices"
	"testing"

	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes/nodetest"
)

func TestConformance(t *testing.T) {
	for _, kind := range allBrokers {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			broker := testbroker.Private(t, kind, testbroker.Options{})
			proxy := testbroker.NewProxy(t, broker.Addr(testbroker.STOMP))
			classic := slices.Contains(activeMQs, kind)
			headers, skip := nodetest.Writable, map[string]string{}
			if kind != testbroker.RabbitMQ {
				headers &^= message.MessageID // the broker gives its own
			}
			if kind == testbroker.Artemis {
				headers &^= message.Timestamp
				skip["reply to nobody"] = "Artemis makes any address that a STOMP client sends to"
			}
			suite := nodetest.Suite{
				Connector:  Connector,
				Connection: fmt.Sprintf("%q", proxy.URL(testbroker.STOMP)),
				Can: nodetest.Abilities{
					Headers: headers, Properties: true, Hops: true, Binary: true, Computed: true,
					Topics: true, Durable: true, Replies: true, Browse: classic, ExactlyOnce: classic,
					Selectors: kind != testbroker.RabbitMQ,
					// Artemis counts its window in bytes.
					Window: kind != testbroker.Artemis, Compete: kind != testbroker.Artemis,
				},
				Cut:    func(*testing.T) { proxy.Cut() },
				Strand: func(*testing.T) { proxy.Strand() },
				Stall: func(*testing.T) func() {
					proxy.Stall()
					return proxy.Restore
				},
				Restart:   func(t *testing.T) { testbroker.Must(t, broker.Restart()) },
				Skip:      skip,
				Unfit:     []*message.Message{{Headers: message.Headers{CorrelationID: "a\x00b"}}},
				Forbidden: []string{"a,b", "a.*", "a.>", "a.#", "a/b", "a::b", "a%2Fb", "a?consumer.exclusive=true"},
			}
			suite.Run(t)
		})
	}
}

func TestMistakesAreFoundAtLoad(t *testing.T) {
	suite := nodetest.Suite{Connector: Connector, Connection: `"stomp://localhost"`}
	for settings, want := range map[string]string{
		`{connection: broker, queue: a, durable: d}`:                    "topic",
		`{connection: broker, topic: a, durable: d, shared: true}`:      "amqp10",
		`{connection: broker, queue: a, stomp: {headers: {ack: auto}}}`: "writes this header itself",
	} {
		nodetest.ErrorSays(t, suite.SourceProblems(t, settings), want)
	}
}
