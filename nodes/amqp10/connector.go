// Package amqp10 speaks AMQP 1.0, in the way of the AMQP JMS mapping.
package amqp10

import (
	"cmp"
	"context"

	"flowbridge/internal/expression"
	"flowbridge/nodes"
)

// Connector serves amqp10:// and amqp10s:// connections.
var Connector = nodes.Connector{
	Name:       "amqp10",
	Doc:        "AMQP 1.0 with the JMS mapping: Artemis, ActiveMQ Classic, RabbitMQ 4, IBM MQ and others.",
	Schemes:    []nodes.Scheme{{Name: "amqp10", Port: 5672}, {Name: "amqp10s", Port: 5671, TLS: true}},
	Connection: ConnectionSettings{},
	Source: &nodes.Side[nodes.SourcePlan]{
		Settings: SourceSettings{},
		Example:  `source: {connection: artemis, topic: prices, durable: desk, selector: "region = 'emea'"}`,
		Honours:  []string{"queue", "topic", "selector", "durable", "shared", "declare"},
		Plan:     planSource,
	},
	Sink: &nodes.Side[nodes.SinkPlan]{
		Example: `sink: {connection: artemis, queue: "orders.{{ properties.desk }}"}`,
		Honours: []string{"queue", "topic", "declare"},
		Plan:    planSink,
	},
}

// ConnectionSettings sit under `amqp10` on a connection.
type ConnectionSettings struct {
	DuplicateCache int `json:"duplicate_cache" default:"20000" min:"1" doc:"How many ids Artemis remembers for each address: its id-cache-size. Exactly-once relies on it, so lower it if the broker's is lower, or if other senders use the same cache."`
}

// SourceSettings sit under `amqp10` on a source.
type SourceSettings struct {
	ClientID string `json:"client_id" example:"billing" doc:"The JMS client id that owns the subscription. It is FLOW.DURABLE for a durable one, and none for a shared one, unless set."`
}

// Brokers read these in an address as a list, a wildcard, a prefix, a queue within
// an address, or options.
var oneName = expression.Forbid(",*>#/:?")

func planSource(load nodes.Load, e nodes.Endpoint) nodes.SourcePlan {
	plan, from := e.PlanJMSSource(load, oneName)
	flow, _ := load.Names()
	s := &subscription{Endpoint: e, from: from, flow: flow, redelivers: plan.Redelivers, clientID: cmp.Or(e.Own.(*SourceSettings).ClientID, e.DefaultClientID(load))}
	plan.Open = s.open
	if e.Durable != "" {
		plan.Unsubscribe = s.unsubscribe
	}
	return plan
}

func planSink(load nodes.Load, e nodes.Endpoint) nodes.SinkPlan {
	plan, fixed := e.PlanSink(load, oneName)
	plan.Open = func(ctx context.Context, link nodes.Link) (nodes.Sink, error) {
		return openSink(ctx, e, fixed, link)
	}
	return plan
}
