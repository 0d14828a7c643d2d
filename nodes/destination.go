package nodes

import (
	"fmt"
	"strings"

	"flowbridge/internal/expression"
)

// A Destination is a queue or topic, by the name that users know.
type Destination struct {
	Kind DestinationKind
	Name string
}

// A DestinationKind has the values of the AMQP JMS mapping's annotations.
type DestinationKind int8

// The kinds of destination.
const (
	Queue DestinationKind = iota
	Topic
	TemporaryQueue
	TemporaryTopic
)

// Named makes a destination of this kind.
func (k DestinationKind) Named(name string) Destination { return Destination{k, name} }

func (k DestinationKind) String() string {
	return [...]string{"queue", "topic", "temporary queue", "temporary topic"}[k]
}

func (d Destination) String() string { return d.Kind.String() + " " + d.Name }

// Prefixes start the address of each kind of destination.
type Prefixes [4]string

// ReplyPrefixes are those of headers.reply_to. The JMS brokers know them too.
var ReplyPrefixes = Prefixes{"queue://", "topic://", "temp-queue://", "temp-topic://"}

// Address always writes a prefix.
func (p Prefixes) Address(d Destination) string { return p[d.Kind] + d.Name }

// Parse takes an address with none of the prefixes for a queue's name.
func (p Prefixes) Parse(address string) Destination {
	for kind, prefix := range p {
		if name, found := strings.CutPrefix(address, prefix); found {
			return DestinationKind(kind).Named(name)
		}
	}
	return Queue.Named(address)
}

// ParseReplyTo reads an address that a message's sender chose. Where the broker has
// patterns, as all but RabbitMQ do, it refuses a list, a wildcard and options.
func ParseReplyTo(text string, brokerHasPatterns bool) (Destination, error) {
	to := ReplyPrefixes.Parse(text)
	if to.Name == "" || brokerHasPatterns && strings.ContainsAny(to.Name, ",*>#?") {
		return to, fmt.Errorf("reply_to %q does not name one destination", text)
	}
	return to, nil
}

// AsReplyTo gives the destination as a headers.reply_to, where a queue has no prefix.
func (d Destination) AsReplyTo() string {
	if d.Kind == Queue || d.Name == "" {
		return d.Name
	}
	return ReplyPrefixes.Address(d)
}

// Kind tells whether the endpoint names a queue or a topic.
func (e Endpoint) Kind() DestinationKind {
	if e.Topic.Value != nil {
		return Topic
	}
	return Queue
}

// PlanSource starts the plan of a source that has a queue or topic, or is Temporary, and
// reports the settings that do not go together. The caller adds Open.
func (e Endpoint) PlanSource(load Load, guard expression.Guard) (plan SourcePlan, from Destination) {
	if e.Temporary {
		return SourcePlan{Name: e.Connection.Name + " temporary queue"}, Destination{Kind: TemporaryQueue}
	}
	from.Kind = e.Kind()
	if name, description := e.Destination(load, guard); name != nil {
		plan.Name, from.Name = description, name.String()
	}
	if e.Queue.Value != nil && (e.Durable != "" || e.Shared) {
		load.Problem("queue", "a queue has no subscriptions to keep or share", "remove `durable` and `shared`, or use `topic`")
	}
	if from.Kind == Topic && e.Browse {
		load.Problem("topic", "a topic cannot be browsed", "name a queue")
	}
	plan.Redelivers = !e.Browse && (from.Kind == Queue || e.Durable != "")
	return plan, from
}

// PlanJMSSource is PlanSource for a broker that keeps durable subscriptions as JMS has it.
func (e Endpoint) PlanJMSSource(load Load, guard expression.Guard) (plan SourcePlan, from Destination) {
	if plan, from = e.PlanSource(load, guard); e.Durable != "" {
		plan.Subscription.Name, plan.Subscription.Definition = e.Connection.Name+" "+e.Durable, from.Name+"\x00"+e.Selector
	}
	return plan, from
}

// PlanSink starts the plan of a sink that has a queue or topic, or sends Replies. It also
// gives the destination's name, unless that is computed. The caller adds Open.
func (e Endpoint) PlanSink(load Load, guard expression.Guard) (plan SinkPlan, fixed string) {
	if e.Replies {
		plan.Name = e.Connection.Name + " reply"
	} else if name, description := e.Destination(load, guard); name != nil {
		plan.Name, plan.Address = description, AddressOf(name)
		fixed, _ = name.Fixed()
	}
	return plan, fixed
}

// DefaultClientID is FLOW.DURABLE for a durable subscription. A shared one has none,
// since a client id admits one connection, which would leave nobody to share with.
func (e Endpoint) DefaultClientID(load Load) string {
	if e.Durable == "" || e.Shared {
		return ""
	}
	flow, _ := load.Names()
	return flow + "." + e.Durable
}
