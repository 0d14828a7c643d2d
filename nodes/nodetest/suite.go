// Package nodetest holds every connector to the contract in package nodes, and
// lets tests plan and drive sources, sinks and gates as the engine does.
package nodetest

import (
	"cmp"
	"crypto/rand"
	"strings"
	"testing"

	"flowbridge/internal/message"
	"flowbridge/nodes"
)

// A Suite describes a connector to the conformance cases. They run one at a time,
// each on destinations with fresh names.
type Suite struct {
	Connector nodes.Connector
	// Connection is the YAML, on one line, of the connection named broker. It is
	// empty for a connector that needs none.
	Connection string
	// Source and Sink are the YAML, on one line, of what follows `source:` and
	// `sink:`. NAME, inside double quotes, stands for the destination. They default
	// to {connection: broker, queue: "NAME"}.
	Source, Sink string
	Can          Abilities
	// SubscribeFirst is for a server that keeps messages only for a subscription that
	// exists. The source is then opened once, before the first sink on its destination.
	SubscribeFirst bool
	subscribed     map[string]bool

	// Put and Take are an independent client at the far end. Without one, the
	// connector's other side stands in. Put is called once the destination exists,
	// and Take waits for the next count messages and consumes them. Only a connector
	// with one side needs them to handle more than the body.
	Put  func(t *testing.T, name string, messages []*message.Message)
	Take func(t *testing.T, name string, count int) []*message.Message

	// Cut breaks the connections that are open. New ones work.
	Cut func(t *testing.T)
	// Strand has the open connections go silent while the server keeps them, until Cut. New
	// ones work. Set it where a source claims its Link.Identity.
	Strand func(t *testing.T)
	// Stall has the server stop reading and answering, until resume is called.
	Stall func(t *testing.T) (resume func())
	// Restart stops the server, and returns when it is back with its data.
	Restart func(t *testing.T)

	// Unfit are messages that the sink must fail as bad messages.
	Unfit []*message.Message
	// Forbidden are values that a computed destination must refuse.
	Forbidden []string
	// Skip gives, by a case's name, the reason why this server cannot pass it.
	Skip map[string]string
}

// Abilities choose the cases, together with the hooks and the source's plan.
type Abilities struct {
	// Headers are those that survive a trip, in a field or a stand-in.
	Headers message.HeaderSet
	// Properties survive a trip at least as text, and with TypedProperties as JMS's types.
	Properties, TypedProperties bool
	// Hops are counted.
	Hops bool
	// Binary bodies may be empty and may hold any byte.
	Binary bool
	// Window says that the source takes no more than Link.Window unacknowledged.
	Window bool
	// Compete says that two sources on one destination share its messages.
	Compete bool
	// Computed says that a sink's destination may hold {{ }}.
	Computed bool

	Topics, Durable, Selectors, Browse bool
	// Replies covers Temporary and Replies endpoints.
	Replies     bool
	ExactlyOnce bool
}

// Writable is all the headers that a flow may set.
const Writable = message.Destination - 1

// Run runs each case that applies as a subtest.
func (s *Suite) Run(t *testing.T) {
	can := s.Can
	s.subscribed = map[string]bool{}
	// A side whose far end is out of reach, such as discard, gets only the cases that need none.
	source, sink := s.Connector.Source != nil && s.canPut(), s.Connector.Sink != nil && (s.Take != nil || s.Connector.Source != nil)
	for _, c := range []struct {
		name    string
		applies bool
		run     func(trial)
	}{
		{"source order", source, trial.sourceOrder},
		{"source bodies", source, trial.sourceBodies},
		{"cancel receive", source, trial.cancelReceive},
		{"close during receive", s.Connector.Source != nil, trial.closeDuringReceive},
		{"redelivery", source, trial.redelivery},
		{"prefix acks", source, trial.prefixAcks},
		{"acks out of order", source, trial.acksOutOfOrder},
		{"window", can.Window, trial.window},
		{"competing sources", can.Compete, trial.competingSources},
		{"source cut", source && s.Cut != nil, trial.sourceCut},
		{"stranded source", source && s.Strand != nil, trial.strandedSource},

		{"sink order", sink, trial.sinkOrder},
		{"sink bodies", sink, trial.sinkBodies},
		{"unfit message", len(s.Unfit) > 0, trial.unfitMessage},
		{"computed destinations", can.Computed, trial.computedDestinations},
		{"sink cut", sink && s.Cut != nil, trial.sinkCut},
		{"close during send", sink && s.Stall != nil, trial.closeDuringSend},

		{"headers", can.Headers != 0, trial.headers},
		{"properties", can.Properties || can.TypedProperties, trial.properties},
		{"hops", can.Hops, trial.hops},
		{"topics", can.Topics, trial.topics},
		{"durable subscription", can.Durable, trial.durableSubscription},
		{"selector", can.Selectors, trial.selector},
		{"browse", can.Browse, trial.browse},
		{"replies", can.Replies, trial.replies},
		{"reply to nobody", can.Replies, trial.replyToNobody},
		{"exactly once", can.ExactlyOnce, trial.exactlyOnce},
		{"goroutines", true, trial.goroutines},
		{"restart", sink && s.Restart != nil, trial.restart},
	} {
		if !c.applies {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			if reason := s.Skip[c.name]; reason != "" {
				t.Skip(reason)
			}
			c.run(trial{s, t, Name()})
		})
	}
}

func (s *Suite) canPut() bool { return s.Put != nil || s.Connector.Sink != nil }

// Name gives a destination's name that no other test has.
func Name() string { return "test" + strings.ToLower(rand.Text()[:12]) }

// A trial is one case at work on one destination.
type trial struct {
	*Suite
	t    *testing.T
	name string
}

func (c trial) on(name string) trial { return trial{c.Suite, c.t, name} }

func (c trial) fill(settings string) string {
	return strings.ReplaceAll(cmp.Or(settings, `{connection: broker, queue: "NAME"}`), "NAME", c.name)
}

func (c trial) source(adjust ...func(*nodes.Link)) *Source {
	c.subscribed[c.name] = true
	return OpenSource(c.t, c.PlanSource(c.t, c.fill(c.Source)), adjust...)
}

func (c trial) sink() *Sink {
	if c.SubscribeFirst && !c.subscribed[c.name] && !strings.Contains(c.name, "{{") {
		c.source().Stop()
	}
	return OpenSink(c.t, c.PlanSink(c.t, c.fill(c.Sink)))
}

func (c trial) put(messages ...*message.Message) {
	c.t.Helper()
	if c.Put != nil {
		c.Put(c.t, c.name, messages)
		return
	}
	sink := c.sink()
	sink.Confirmed(messages...)
	sink.Stop()
}

func (c trial) take(count int) []*message.Message {
	c.t.Helper()
	if c.Take != nil {
		return c.Take(c.t, c.name, count)
	}
	source := c.source()
	defer source.Stop()
	return source.Consume(count)
}

// holdsOnly checks what a sink has delivered. A last message shows, with no
// waiting, that there was nothing more.
func (c trial) holdsOnly(want ...*message.Message) {
	c.t.Helper()
	last, sink := Text("the last"), c.sink()
	sink.Confirmed(last)
	sink.Stop()
	SameBodies(c.t, c.take(len(want)+1), append(want[:len(want):len(want)], last))
}

// trip takes a message through each side that the connector has.
func (c trial) trip(m *message.Message) *message.Message {
	c.t.Helper()
	if c.Connector.Source == nil {
		c.sink().Confirmed(m)
		return c.take(1)[0]
	}
	source := c.source()
	defer source.Stop()
	if c.Connector.Sink == nil {
		c.put(m)
	} else {
		c.sink().Confirmed(m)
	}
	return source.Consume(1)[0]
}
