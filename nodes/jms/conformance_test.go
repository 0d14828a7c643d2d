package jms

import (
	"strings"
	"testing"

	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes/nodetest"
	"flowbridge/schema"
)

func TestConformance(t *testing.T) {
	for _, kind := range everyKind {
		t.Run(string(kind), func(t *testing.T) {
			b := testbroker.Shared(t, kind)
			r, proxy := newRig(t, b), testbroker.NewProxy(t, b.Addr(testbroker.JMS))
			r.settings.Factory.Properties[urlProperty(kind)] = schema.Secret(strings.Replace(b.Provider(t).URL, b.Addr(testbroker.JMS), proxy.Addr(), 1))
			suite := nodetest.Suite{
				Connector: Connector, Connection: r.yaml(),
				Can: nodetest.Abilities{
					// The provider sets those two, so the originals travel as properties.
					Headers:         nodetest.Writable &^ (message.MessageID | message.Timestamp),
					TypedProperties: true, Hops: true, Binary: true, Window: true, Computed: true,
					Topics: true, Durable: true, Selectors: true, Browse: true, Replies: true, ExactlyOnce: true,
				},
				Cut:    func(*testing.T) { proxy.Cut() },
				Strand: func(*testing.T) { proxy.Strand() },
				Stall: func(*testing.T) func() {
					proxy.Stall()
					return proxy.Restore
				},
				Unfit:     []*message.Message{text("\xff"), unholdable},
				Forbidden: []string{"a,b", "orders.>", "*", "q?consumer.exclusive=true", "ldap:x", "../admin"},
			}
			if kind == testbroker.Artemis {
				suite.Skip = map[string]string{"reply to nobody": "Artemis goes on confirming to a producer that it opened while the queue was there"}
			}
			suite.Run(t)
		})
	}
}
