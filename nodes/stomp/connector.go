// Package stomp speaks STOMP, in the dialect of whichever broker answers.
package stomp

import (
	"cmp"
	"context"

	"flowbridge/internal/expression"
	"flowbridge/nodes"
)

// Connector serves stomp:// and stomps:// connections.
var Connector = nodes.Connector{
	Name:       "stomp",
	Doc:        "STOMP 1.0 to 1.2: ActiveMQ Classic, Artemis, RabbitMQ, OpenMQ and others.",
	Schemes:    []nodes.Scheme{{Name: "stomp", Port: 61613}, {Name: "stomps", Port: 61614, TLS: true}},
	Connection: ConnectionSettings{},
	Source: &nodes.Side[nodes.SourcePlan]{
		Settings: SourceSettings{},
		Example:  `source: {connection: legacy, topic: PRICES, durable: desk, selector: "region = 'emea'"}`,
		Honours:  []string{"queue", "topic", "selector", "durable", "declare"},
		Instead:  map[string]string{"shared": "use an amqp10:// connection, or read from a queue"},
		Plan:     planSource,
	},
	Sink: &nodes.Side[nodes.SinkPlan]{
		Example: `sink: {connection: legacy, queue: "ORDERS.{{ properties.desk }}"}`,
		Honours: []string{"queue", "topic", "declare"},
		Plan:    planSink,
	},
}

// ConnectionSettings sit under `stomp` on a connection.
type ConnectionSettings struct {
	Dialect       string `json:"dialect" default:"auto" enum:"auto,activemq,artemis,rabbitmq,plain" doc:"Which broker this is. Set it only if the broker hides its name when it greets a client."`
	TextEncoding  string `json:"text_encoding" default:"auto" enum:"auto,utf-8,java" doc:"How text is written to ActiveMQ Classic. Before 5.18.6 and 6.1.4 it needs Java's modified UTF-8, and auto goes by its version. Set utf-8 if such a broker's consumers all use STOMP."`
	TrustReceipts bool   `json:"trust_receipts" doc:"Take RabbitMQ's receipt as proof of delivery, for a user who may write to a queue but not read it. Messages to a queue that is missing are then lost."`
}

// SourceSettings sit under `stomp` on a source.
type SourceSettings struct {
	ClientID    string            `json:"client_id" example:"billing" doc:"The JMS client id that owns a durable subscription. It is FLOW.DURABLE unless set."`
	AcceptEmpty bool              `json:"accept_empty" doc:"Deliver an empty frame from ActiveMQ or Artemis as a message with no body. Set it only if nobody sends stream or object messages here, since those look the same."`
	InlineMaps  bool              `json:"inline_maps" doc:"Have ActiveMQ Classic write out map messages as it delivers them. That is faster, and the only way on a topic, but an object message that the broker cannot read then blocks the subscription."`
	DropGroupID bool              `json:"drop_group_id" doc:"Deliver the messages of an ActiveMQ Classic queue without their JMSXGroupID, which that broker never shows to STOMP. Otherwise the source stops when it finds one."`
	Headers     map[string]string `json:"headers" example:"{activemq.exclusive: 'true'}" doc:"More headers for the SUBSCRIBE frame."`
}

// listsAndWildcards is what brokers read in a destination as a list, a wildcard,
// a prefix, a queue within an address, an escape, or options.
const listsAndWildcards = ",*>#/:%?"

var oneName = expression.Forbid(listsAndWildcards)

func planSource(load nodes.Load, e nodes.Endpoint) nodes.SourcePlan {
	s := &subscription{Endpoint: e, SourceSettings: *e.Own.(*SourceSettings), dialer: newDialer(e.Connection)}
	for _, name := range []string{"destination", "id", "ack", "receipt", "browser", "transformation"} {
		if _, set := s.Headers[name]; set {
			load.Problem("stomp.headers."+name, "the connector writes this header itself", "remove it")
		}
	}
	plan, from := e.PlanJMSSource(load, oneName)
	if e.Temporary {
		plan.Open = s.openTemporary
		return plan
	}
	s.from, s.ClientID, plan.Open = from, cmp.Or(s.ClientID, e.DefaultClientID(load)), s.open
	s.redelivers = plan.Redelivers
	// What depends on the broker can be promised only if the flow says which it is.
	named := s.dialer.settings.Dialect
	plan.UniqueIDs, plan.Patient = named == "activemq", named == "activemq" || named == "artemis"
	if e.Durable != "" {
		plan.Unsubscribe = s.unsubscribe
	}
	return plan
}

func planSink(load nodes.Load, e nodes.Endpoint) nodes.SinkPlan {
	plan, fixed := e.PlanSink(load, oneName)
	dialer := newDialer(e.Connection)
	plan.Open = func(ctx context.Context, link nodes.Link) (nodes.Sink, error) {
		return openSink(ctx, dialer, e, fixed, link)
	}
	return plan
}
