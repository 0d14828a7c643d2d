package nodes

import (
	"log/slog"

	"flowbridge/internal/expression"
	"flowbridge/internal/message"
	"flowbridge/schema"
)

// A Connector makes the sources and sinks of one protocol, or of one endpoint
// that needs no connection, such as stdin.
type Connector struct {
	// Name is the key under which the connector's own settings sit.
	Name string
	Doc  string
	// Schemes are the URL schemes that pick it, the plain one first.
	Schemes []Scheme
	// Connection is the zero value of its settings on a connection, or nil. With
	// no Schemes, a connection picks the connector by holding these settings. A
	// connector with neither is picked by its Name on a source or sink.
	Connection any
	// Source and Sink are nil for a direction that the connector lacks.
	Source *Side[SourcePlan]
	Sink   *Side[SinkPlan]
}

// A Scheme is the start of a connection's URL.
type Scheme struct {
	Name string
	// Port is used when the URL has none. A scheme with no port needs no host.
	Port int
	TLS  bool
}

// A Side is one direction of a connector.
type Side[Plan any] struct {
	// Settings is the zero value of the connector's own settings, or nil.
	Settings any
	// Example is a node in YAML.
	Example string
	// Honours names the shared settings that the side can keep: queue, topic,
	// selector, durable, shared, declare, format. Any other is refused, with the
	// advice in Instead if there is some.
	Honours []string
	Instead map[string]string
	Plan    func(Load, Endpoint) Plan
}

// An Endpoint is what a source or sink was asked to be.
type Endpoint struct {
	// Connection is nil for a connector that needs none.
	Connection *Connection
	// Own points to the filled-in Side.Settings, with its defaults if they were
	// left out. It is nil only if Side.Settings is.
	Own any

	// At most one of Queue and Topic is set. A source's may not be computed.
	Queue, Topic schema.Text
	Selector     string
	Durable      string
	Shared       bool
	Declare      bool
	// Format is empty unless the flow names one.
	Format string

	// AtMostOnce tells a Syncer that each of its Acks is followed by a Sync.
	AtMostOnce bool

	// A side that cannot be one of the following reports a Problem that says why.

	// ExactlyOnce asks for a sink that is a Deduplicator or a Checkpointer, and
	// for a source that never reconnects unnoticed.
	ExactlyOnce bool
	// Replies asks for a sink that sends each message to its Address.Name, which
	// holds a headers.reply_to from this connection. It declares nothing, and a
	// destination that is gone is a Refusal. Its plan's Address is not used.
	Replies bool
	// Temporary asks for a source that is a ReplyQueue, on a queue that lasts as
	// long as the source does.
	Temporary bool
	// Browse asks for a source that shows what is in Queue, consumes nothing, and
	// ends with io.EOF. It is never acknowledged.
	Browse bool
}

// Destination compiles the endpoint's queue or topic, and describes it. It
// reports a problem, and returns nil, if there is neither.
func (e Endpoint) Destination(load Load, guard expression.Guard) (name *expression.Text, description string) {
	kind, setting := "queue", e.Queue
	if e.Topic.Value != nil {
		kind, setting = "topic", e.Topic
	}
	if setting.Value == nil {
		load.Problem("", "no queue or topic is named", "add `queue: NAME` or `topic: NAME`")
	}
	if name = load.Text(setting, guard); name == nil {
		return nil, ""
	}
	return name, e.Connection.Name + " " + kind + " " + name.String()
}

// AddressOf is the SinkPlan.Address of a destination that has only a name.
func AddressOf(name *expression.Text) func(*expression.Run, *message.Message) (Address, error) {
	return func(run *expression.Run, m *message.Message) (Address, error) {
		text, err := run.Render(name, m)
		return Address{Name: text}, err
	}
}

// A Link joins an open source or sink to the engine. Its functions may be called
// from any goroutine, and never block.
type Link struct {
	// Window is the most messages that the engine will hold unacknowledged from a
	// source, or leave unconfirmed at a sink. WindowBytes bounds their size, beyond
	// which a source should stop reading from its broker if it can.
	Window      int
	WindowBytes int
	Log         *slog.Logger
	// Lost reports that the connection broke, even if no call was there to see it.
	Lost func(error)
	// Blocked reports why the broker has stopped reading, or "" when it reads again.
	Blocked func(reason string)
	// Notice counts something that the operator should know, under one of a few
	// fixed texts that say what to do.
	Notice func(advice string)
	// Paused tells whether the flow lets no message in. It is nil outside a flow.
	Paused func() bool
	// Identity is set for the sources of a flow, and for the sinks of an exactly-once
	// one. It is the same on each of their connections, across restarts too. A source
	// on a queue should fail to open, with ErrIdentityInUse, while its broker has
	// another with that identity: what that one holds would come again after later
	// messages, and perhaps so late that the target has forgotten it.
	Identity string
	// Straight tells a source that its messages will nearly always end in order, so
	// that it loses little by acknowledging only the finished prefix.
	Straight bool
	// Alone asks for a connection that no other source or sink shares, because a
	// message is suspected of breaking connections.
	Alone bool
}
