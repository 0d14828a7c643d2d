// Package flows turns flow files into plans for the engine, and watches them for
// changes. Loading touches no network.
package flows

import (
	"encoding/json"
	"slices"
	"time"

	"flowbridge/internal/expression"
	"flowbridge/nodes"
)

// A Flow is a checked graph, with templates expanded and expressions compiled.
// Nothing in it changes after loading.
type Flow struct {
	Name string
	File string
	// Description is for people, and is no part of the flow's meaning.
	Description string
	// Fingerprint changes when, and only when, the flow's meaning does.
	Fingerprint string
	Delivery    Guarantee
	StrictOrder bool
	// Window and WindowBytes bound what each source has in flight.
	Window      int
	WindowBytes int
	// Scope is what the flow's own expressions see besides the message.
	Scope expression.Scope
	// Nodes are in the order of the file.
	Nodes []*Node
}

// The bounds that a flow has unless it sets others.
const (
	DefaultWindow      = 1000
	DefaultWindowBytes = 32 << 20
)

// A Guarantee is a flow's `delivery` setting.
type Guarantee string

// The levels of delivery.
const (
	AtLeastOnce Guarantee = "at-least-once"
	AtMostOnce  Guarantee = "at-most-once"
	ExactlyOnce Guarantee = "exactly-once"
)

// A Node has exactly one of Source, Step, Gate and Sink.
type Node struct {
	ID   string
	Kind string
	// Counted says that nobody chose the id, so an edit may give it to another node.
	Counted bool
	// Template is the outermost template that the node is in, if its id has a prefix.
	Template string
	// Settings shows the node's settings to people, with secrets hidden.
	Settings json.RawMessage
	// Fingerprint covers all that Open depends on, the connection included, and
	// nothing else. A reload keeps a source, gate or sink open if it is unchanged,
	// and the flow's window and guarantee are too.
	Fingerprint string
	// Connection is what a source or sink connects to, if anything.
	Connection *nodes.Connection

	Source *nodes.SourcePlan
	Step   nodes.Step
	Gate   *nodes.SinkPlan
	Sink   *nodes.SinkPlan

	// Answered is set on a gate that asks a service.
	Answered nodes.Answered
	// Replies marks `sink: reply`, which sends each message AsReply.
	Replies bool
	// UniqueID gives a source's messages their identity under exactly-once.
	UniqueID *expression.Program
	// Target is a sink's connection and kind of destination, as in "legacy queue",
	// or its connector's name. With an Address it names a destination.
	Target string

	// To holds the nodes that each route leads to. A sink has no route, and most
	// other nodes have one.
	To      [][]*Node
	OnError OnError

	fillings []filling
}

// OnError is the node's own setting, or else the flow's, or else the default. On
// an error path a failure is always dead-lettered, whatever Then says.
type OnError struct {
	Retry []time.Duration
	Then  Action
	// To is set when Then is Forward.
	To *Node
}

// An Action is what happens to a message that has failed for good.
type Action string

// The values of `then`.
const (
	DeadLetter Action = "dead-letter"
	Drop       Action = "drop"
	Pause      Action = "pause"
	Forward    Action = "to"
)

// DefaultOnError applies where a flow says nothing.
var DefaultOnError = OnError{Retry: []time.Duration{time.Second, 5 * time.Second}, Then: DeadLetter}

// Exclusive tells whether the flow must run on only one of the instances that share a store.
func (f *Flow) Exclusive() bool {
	return f.StrictOrder || f.Delivery == ExactlyOnce ||
		slices.ContainsFunc(f.Nodes, func(n *Node) bool {
			return n.Source != nil && n.Source.Exclusive || n.Gate != nil && n.Gate.Exclusive
		})
}

// Node returns nil if the flow has no node with the id.
func (f *Flow) Node(id string) *Node {
	for _, node := range f.Nodes {
		if node.ID == id {
			return node
		}
	}
	return nil
}

// Destination names where a sink sends a message, as in "legacy queue ORDERS.LDN".
func (n *Node) Destination(address nodes.Address) string {
	destination := n.Target
	for _, piece := range [...]string{address.Name, address.Key} {
		if piece != "" {
			destination += " " + piece
		}
	}
	return destination
}
