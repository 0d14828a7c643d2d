package nodes

import (
	"flowbridge/internal/expression"
	"flowbridge/internal/message"
)

// A StepKind is a kind of node that stands between sources and sinks.
type StepKind struct {
	// Name is the node's kind key.
	Name string
	Doc  string
	// Example is a node in YAML.
	Example string
	// Settings is the zero value of the settings struct.
	Settings any
	// Plan gets a pointer to a filled-in Settings.
	Plan func(load Load, settings any) StepPlan
}

// A StepPlan holds either a Step or a Gate.
type StepPlan struct {
	Step Step
	// Routes, if any, name the nodes that each Result.Route leads to, in place of `to`.
	Routes [][]string
	// Gate is a step that may wait. The engine drives it as it does a sink, and
	// what it passes travels on.
	Gate *SinkPlan
	// Answered is set for a gate that asks a service, so that tests can stand in for the service.
	Answered Answered
	// Concurrency is set for a gate that may be opened several times over.
	Concurrency *Concurrency
}

// Answered gives the message that travels on, from the one that asked and its answer.
type Answered func(asked, answer *message.Message) (*message.Message, error)

// A Step works on one message without waiting. Apply may run on several
// goroutines at once, each with its own Run. An error makes m a bad message.
type Step interface {
	Apply(run *expression.Run, m *message.Message) (Result, error)
}

// A Sequential step is given one message at a time, in order, because it has an
// effect that people see or may make a great many messages of one.
type Sequential interface{ Sequential() }

// A Splitter is a step whose Result may have Parts.
type Splitter interface {
	Sequential
	Splits()
}

// A Result with neither Message nor Parts drops the message.
type Result struct {
	Message *message.Message
	Route   int
	// Parts take the place of a message that was split.
	Parts []*message.Message
}

// A Reshaper is a Step that changes what is known of the body, so that the
// loader can check the fields that later expressions read.
type Reshaper interface {
	Reshape() Reshaping
}

// A Reshaping takes effect in the order of its fields. A path lists the names
// below `body`, with expression.Item for an element of a list.
type Reshaping struct {
	// Unknown says that nothing known of the body holds any longer.
	Unknown bool
	// Schema is a JSON Schema that every body meets once it has passed the step.
	Schema []byte
	// Removed paths are gone. A name in one may hold `*`, and the empty path is
	// the whole body, which leaves an object with no fields.
	Removed [][]string
	// Set paths exist, and nothing is known of what they hold.
	Set [][]string
}
