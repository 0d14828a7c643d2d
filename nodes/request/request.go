// Package request is the step that asks a service, and passes its answer on.
package request

import (
	"cmp"
	"context"
	"slices"
	"time"

	"flowbridge/internal/body"
	"flowbridge/internal/message"
	"flowbridge/nodes"
	"flowbridge/nodes/http"
	"flowbridge/schema"
)

// Kind is the `request` step.
var Kind = nodes.StepKind{
	Name:     "request",
	Doc:      "Sends the message to a service and waits for its answer, which replaces the body or is stored in the message.",
	Example:  "request: {connection: rabbit, queue: prices, timeout: 5s, into: body.price}",
	Settings: Settings{},
	Plan:     plan,
}

// Settings are those of a request step.
type Settings struct {
	Connection string        `json:"connection" doc:"The connection on which the service listens."`
	Queue      schema.Text   `json:"queue" doc:"The queue that the service reads. It may hold {{ expression }}."`
	Topic      schema.Text   `json:"topic" doc:"The topic that the service reads, in place of a queue, as on MQTT."`
	ReplyQueue schema.Text   `json:"reply_queue" doc:"A queue for the answers, which nothing else may read. A temporary one is made unless this is set."`
	HTTP       *http.Request `json:"http" doc:"The web service to ask, in place of a connection and a queue: a URL, or an object with a url."`
	Timeout    time.Duration `json:"timeout" default:"30s" doc:"How long to wait for each answer. After that the request expires, and counts as refused."`
	InFlight   int           `json:"in_flight" min:"1" doc:"How many requests to a queue may wait for an answer at once: 100, unless this is set. The service must be able to work through that many within the timeout."`
	Into       string        `json:"into" example:"body.customer" doc:"A field of the body, or a property, in which to store the answer. The answer replaces the body unless this is set."`
	nodes.Concurrency
}

const defaultInFlight = 100

func plan(load nodes.Load, settings any) nodes.StepPlan {
	s := settings.(*Settings)
	if s.Timeout <= 0 {
		load.Problem("timeout", "the timeout must be longer than zero", "try 30s")
	}
	merge := planMerge(load, s.Into)
	answered := func(asked, answer *message.Message) (*message.Message, error) {
		return merge(new(body.Reader), *asked, answer)
	}
	step := nodes.StepPlan{Gate: &nodes.SinkPlan{}, Answered: answered, Concurrency: &s.Concurrency}
	switch {
	case s.HTTP != nil:
		refuseQueueSettings(load, s)
		step.Gate = s.HTTP.Plan(load, s.Timeout, answered)
	case s.Connection == "" || (s.Queue.Value == nil) == (s.Topic.Value == nil):
		load.Problem("", "a request needs a `connection` and a `queue` or a `topic`, or else `http`", "write `{connection: NAME, queue: NAME}` or `{http: URL}`")
	default:
		s.InFlight = cmp.Or(s.InFlight, defaultInFlight)
		step.Gate = planQueue(load, s, merge)
	}
	return step
}

func refuseQueueSettings(load nodes.Load, s *Settings) {
	if s.Connection != "" || s.Queue.Value != nil || s.Topic.Value != nil || s.ReplyQueue.Value != nil {
		load.Problem("http", "a request goes to `http` or to a queue, not both", "remove `connection`, `queue`, `topic` and `reply_queue`")
	}
	if s.InFlight > 0 {
		load.Problem("in_flight", "`in_flight` is for a request to a queue", "use `concurrency`")
	}
}

// planQueue asks through a connector's own sink and source.
func planQueue(load nodes.Load, s *Settings, merge merger) *nodes.SinkPlan {
	connection := load.Connection("connection", s.Connection)
	if connection == nil {
		return &nodes.SinkPlan{}
	}
	sink, source := connection.Connector.Sink, connection.Connector.Source
	needed := "topic"
	if s.Queue.Value != nil || s.ReplyQueue.Value != nil {
		needed = "queue"
	}
	if sink == nil || source == nil || !slices.Contains(sink.Honours, needed) || !slices.Contains(source.Honours, needed) {
		load.Problem("connection", connection.Connector.Name+" has no "+needed+"s, which this request needs", "")
		return &nodes.SinkPlan{}
	}
	var replyTo string
	if name := load.Text(s.ReplyQueue, nil); name != nil {
		var fixed bool
		if replyTo, fixed = name.Fixed(); !fixed {
			load.Problem("reply_queue", "the reply queue is read before any message comes, so it cannot be computed", "")
			return &nodes.SinkPlan{}
		}
		if s.Lanes > 1 {
			load.Problem("concurrency", "several connections would take each other's answers from the `reply_queue`", "use `in_flight`, or leave reply_queue out")
		}
		if s.Queue.Text == s.ReplyQueue.Text {
			load.Problem("reply_queue", "each request would be taken for its own answer", "name another queue, or leave reply_queue out")
		}
	}
	requests := sink.Plan(load, nodes.Endpoint{
		Connection: connection, Own: schema.New(sink.Settings), Queue: s.Queue, Topic: s.Topic, Declare: true,
	})
	answers := source.Plan(load, nodes.Endpoint{
		Connection: connection, Own: schema.New(source.Settings), Queue: s.ReplyQueue, Declare: true, Temporary: replyTo == "",
	})
	open := func(ctx context.Context, link nodes.Link) (nodes.Sink, error) {
		inbox, err := openInbox(ctx, answers, replyTo, link)
		if err != nil {
			return nil, err
		}
		sink, err := requests.Open(ctx, link)
		if err != nil {
			inbox.close()
			return nil, err
		}
		return &gate{settings: s, merge: merge, sink: sink, inbox: inbox}, nil
	}
	return &nodes.SinkPlan{Name: requests.Name, Address: requests.Address, Open: open, Exclusive: replyTo != ""}
}
