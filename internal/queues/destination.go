package queues

import (
	"context"
	"io"
	"strings"
	"time"

	"flowbridge/flows"
	"flowbridge/internal/job"
	"flowbridge/nodes"
	"flowbridge/schema"
)

// A Destination is a queue or a topic. Its name may hold {{ expression }}.
type Destination struct {
	Connection   *nodes.Connection
	Queue, Topic string
}

// Plan checks the destination, and touches no network.
func (d Destination) Plan() (*nodes.SinkPlan, error) {
	plan, err := flows.PlanSink(nodes.Endpoint{Connection: d.Connection, Queue: setting(d.Queue), Topic: setting(d.Topic), Declare: true})
	if err != nil {
		return nil, job.Invalid("destination: %w", err)
	}
	return plan, nil
}

// Flow is a flow that does nothing but send to the destination.
func (d Destination) Flow() (*flows.Flow, error) {
	plan, err := d.Plan()
	if err != nil {
		return nil, err
	}
	target := d.Connection.Name + " queue"
	if d.Topic != "" {
		target = d.Connection.Name + " topic"
	}
	sink := &flows.Node{ID: "sink", Kind: "sink", Sink: plan, Target: target, OnError: flows.OnError{Retry: []time.Duration{time.Second}, Then: flows.DeadLetter}}
	open := func(context.Context, nodes.Link) (nodes.Source, error) { return noSource{}, nil }
	source := &flows.Node{ID: "source", Kind: "source", Source: &nodes.SourcePlan{Open: open, Finite: true}, To: [][]*flows.Node{{sink}}}
	return &flows.Flow{
		Name: plan.Name, Delivery: flows.AtLeastOnce, Window: flows.DefaultWindow, WindowBytes: flows.DefaultWindowBytes,
		Nodes: []*flows.Node{source, sink},
	}, nil
}

// Verbatim keeps `${…}` in a request from being filled in with the engine's secrets.
func Verbatim(text string) string { return strings.ReplaceAll(text, "${", "$${") }

func setting(text string) schema.Text {
	if text == "" {
		return schema.Text{}
	}
	return schema.Text{Value: &schema.Value{Kind: schema.String, Text: Verbatim(text)}}
}

// noSource stands where a flow must have a source. A Courier's messages come as replays.
type noSource struct{}

func (noSource) Receive(_ context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	return batch, io.EOF
}
func (noSource) Ack(context.Context, []nodes.Ack) error { return nil }
func (noSource) Close() error                           { return nil }
