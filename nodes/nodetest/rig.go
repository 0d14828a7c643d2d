package nodetest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"flowbridge/flows"
	"flowbridge/internal/message"
	"flowbridge/nodes"
	"flowbridge/schema"
)

// A Rig opens sources and sinks on one connection, for the tests that only one connector
// needs. Its Connection and Link may be changed between opens. What it opens is closed with the test.
type Rig struct {
	*testing.T
	Reports
	Connection *nodes.Connection
	Link       nodes.Link
	// Ctx bounds the whole test.
	Ctx context.Context
}

// NewRig gives a rig whose link has a flow's default bounds.
func NewRig(t *testing.T, connection *nodes.Connection) *Rig {
	link, reports := NewLink()
	return &Rig{T: t, Reports: reports, Connection: connection, Link: link, Ctx: Within(t, 5*time.Minute)}
}

// Computed stands for a destination that each delivery names.
const Computed = "{{ properties.to }}"

// Queue is an endpoint with a flow's defaults.
func Queue(name string) nodes.Endpoint { return nodes.Endpoint{Queue: literal(name), Declare: true} }

// Topic is an endpoint with a flow's defaults.
func Topic(name string) nodes.Endpoint { return nodes.Endpoint{Topic: literal(name), Declare: true} }

func literal(text string) schema.Text {
	return schema.Text{Value: &schema.Value{Kind: schema.String, Text: text}}
}

// Addressed makes a batch for one destination.
func Addressed(name string, messages ...*message.Message) (batch []nodes.Delivery) {
	for _, m := range messages {
		batch = append(batch, nodes.Delivery{Message: m, Address: nodes.Address{Name: name}})
	}
	return batch
}

// Must fails the test on an error.
func (r *Rig) Must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// Same compares deeply.
func (r *Rig) Same(what string, got, want any) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// PlanSource plans an endpoint on the rig's connection.
func (r *Rig) PlanSource(e nodes.Endpoint) *nodes.SourcePlan {
	r.Helper()
	e.Connection = r.Connection
	plan, err := flows.PlanSource(e)
	r.Must(err)
	return plan
}

// OpenSource is Source for an open that may fail.
func (r *Rig) OpenSource(e nodes.Endpoint) (nodes.Source, error) {
	r.Helper()
	return openFor(r, r.PlanSource(e).Open)
}

// OpenSink is Sink for an open that may fail.
func (r *Rig) OpenSink(e nodes.Endpoint) (nodes.Sink, error) {
	r.Helper()
	e.Connection = r.Connection
	plan, err := flows.PlanSink(e)
	r.Must(err)
	return openFor(r, plan.Open)
}

func openFor[Node interface{ Close() error }](r *Rig, open func(context.Context, nodes.Link) (Node, error)) (Node, error) {
	node, err := open(r.Ctx, r.Link)
	if err == nil {
		r.Cleanup(func() { _ = node.Close() })
	}
	return node, err
}

// Source opens a source.
func (r *Rig) Source(e nodes.Endpoint) nodes.Source {
	r.Helper()
	s, err := r.OpenSource(e)
	r.Must(err)
	return s
}

// Sink opens a sink.
func (r *Rig) Sink(e nodes.Endpoint) nodes.Sink {
	r.Helper()
	s, err := r.OpenSink(e)
	r.Must(err)
	return s
}

// Receive waits for count messages.
func (r *Rig) Receive(s nodes.Source, count int) []nodes.Received {
	r.Helper()
	return r.drive(s).Take(count)
}

// Ack acknowledges messages, which need not be the oldest.
func (r *Rig) Ack(s nodes.Source, received ...nodes.Received) {
	r.Helper()
	r.drive(s).ack(received, false)
}

func (r *Rig) drive(s nodes.Source) *Source {
	return &Source{s, opened{t: r.T}, &nodes.SourcePlan{Name: r.Connection.Name}}
}

// TrySend returns when each delivery has a verdict or the sink has failed.
func (r *Rig) TrySend(s nodes.Sink, batch []nodes.Delivery) error {
	return (&Sink{Sink: s, opened: opened{t: r.T}}).Settle(r.Ctx, batch)
}

// Send fails the test unless every delivery is confirmed.
func (r *Rig) Send(s nodes.Sink, batch []nodes.Delivery) {
	r.Helper()
	r.Must(r.TrySend(s, batch))
	allConfirmed(r, batch)
}

// Put sends messages to a queue on a connection of their own.
func (r *Rig) Put(name string, messages ...*message.Message) {
	r.Helper()
	s := r.Sink(Queue(name))
	defer s.Close()
	r.Send(s, Addressed(name, messages...))
}

// WantBodies takes the bodies with spaces between them.
func (r *Rig) WantBodies(received []nodes.Received, want string) {
	r.Helper()
	var bodies []string
	for _, one := range received {
		bodies = append(bodies, string(one.Message.Body))
	}
	if got := strings.Join(bodies, " "); got != want {
		r.Fatalf("got bodies %.300q, want %.300q", got, want)
	}
}

// WantVerdicts takes a letter for each delivery: Confirmed, Outage, Refusal, Bad message, or ? for in doubt.
func (r *Rig) WantVerdicts(batch []nodes.Delivery, want string) {
	r.Helper()
	var got string
	var errs error
	for _, d := range batch {
		errs = errors.Join(errs, d.Err)
		if d.Verdict == nodes.Failed {
			got += string("LORB"[nodes.KindOf(d.Err)])
		} else {
			got += string("?C"[d.Verdict])
		}
	}
	if got != want {
		r.Fatalf("got verdicts %s, want %s: %v", got, want, errs)
	}
}

// WantOutage also checks that the error keeps the password to itself.
func (r *Rig) WantOutage(err error, words ...string) {
	r.Helper()
	if nodes.KindOf(err) != nodes.KindOutage {
		r.Fatalf("got %v (kind %d), want an outage", err, nodes.KindOf(err))
	}
	for _, word := range words {
		ErrorSays(r, err, word)
	}
	if password := string(r.Connection.Password); password != "" && strings.Contains(fmt.Sprint(err), password) {
		r.Errorf("%q shows the password", err)
	}
}

// Noticed lists the notices that have come since the last call.
func (r Reports) Noticed() (notices []string) {
	for len(r.Notices) > 0 {
		notices = append(notices, <-r.Notices)
	}
	return notices
}
