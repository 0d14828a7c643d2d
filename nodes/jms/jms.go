// Package jms connects to any JMS provider through the provider's own client
// jars, which it runs in a small Java adapter.
package jms

import (
	"cmp"
	"context"

	"flowbridge/internal/expression"
	"flowbridge/nodes"
)

// Connector is picked by a connection that holds `jms` settings.
var Connector = nodes.Connector{
	Name:       "jms",
	Doc:        "Any JMS provider, through its own client jars. It needs a JDK, version 11 or later.",
	Connection: connectionSettings{},
	Source: &nodes.Side[nodes.SourcePlan]{
		Settings: sourceSettings{},
		Example:  "source: {connection: weblogic, queue: jms/Orders, selector: \"region = 'emea'\"}",
		Honours:  []string{"queue", "topic", "selector", "durable", "shared"},
		Instead:  instead,
		Plan:     planSource,
	},
	Sink: &nodes.Side[nodes.SinkPlan]{
		Example: "sink: {connection: weblogic, queue: jms/Orders}",
		Honours: []string{"queue", "topic"},
		Instead: instead,
		Plan:    planSink,
	},
}

var instead = map[string]string{"declare": "JMS cannot declare: the provider's own settings say whether it makes a destination on first use"}

// oneName keeps a computed value from adding a second destination, a wildcard,
// an option, a JNDI context, or a URL that JNDI would fetch an object from.
var oneName = expression.Forbid(`,*>#?:/\`)

func planSource(load nodes.Load, e nodes.Endpoint) nodes.SourcePlan {
	p := &sourcePlan{provider: planProvider(load, e), endpoint: e}
	plan, from := e.PlanJMSSource(load, oneName)
	if !e.Temporary {
		p.address = address(e, from.Name)
	}
	flow, _ := load.Names()
	p.subscription, p.redelivers = cmp.Or(e.Durable, flow), plan.Redelivers
	own := e.Own.(*sourceSettings)
	p.client = clientID{cmp.Or(own.ClientID, e.DefaultClientID(load)), own.ClientID != ""}
	if !e.Browse && !e.Temporary {
		p.aside = ownQueue(own.UnreadableQueue)
	}

	plan.Open, plan.UniqueIDs, plan.Finite = p.open, true, e.Browse
	if e.Durable != "" {
		plan.Unsubscribe = p.unsubscribe
	}
	return plan
}

func planSink(load nodes.Load, e nodes.Endpoint) nodes.SinkPlan {
	p := &sinkPlan{provider: planProvider(load, e), endpoint: e}
	plan, fixed := e.PlanSink(load, oneName)
	if fixed != "" {
		p.fixed = address(e, fixed)
	}
	plan.Open = func(ctx context.Context, link nodes.Link) (nodes.Sink, error) { return p.open(ctx, link) }
	return plan
}

// ownQueue is the address of a queue whose name flowbridge chose, which JNDI need not know.
func ownQueue(name string) []any { return []any{"own queue", name} }

// address names a destination for the adapter.
func address(e nodes.Endpoint, name string) []any {
	if e.Replies {
		return []any{"reply", name}
	}
	return []any{e.Kind().String(), name}
}
