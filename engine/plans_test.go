package engine_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/expression"
	"flowbridge/internal/message"
	"flowbridge/internal/store"
	"flowbridge/nodes"
)

type stepFunc func(*message.Message) (nodes.Result, error)

func (s stepFunc) Apply(_ *expression.Run, m *message.Message) (nodes.Result, error) { return s(m) }

func marked(m *message.Message, mark string) *message.Message {
	made := *m
	made.Body = []byte(string(m.Body) + mark)
	return &made
}

func step(id string, apply stepFunc, to ...*flows.Node) *flows.Node {
	return &flows.Node{ID: id, Kind: "map", Step: apply, To: [][]*flows.Node{to}, OnError: flows.DefaultOnError}
}

func marking(id, mark string, to ...*flows.Node) *flows.Node {
	return step(id, func(m *message.Message) (nodes.Result, error) { return nodes.Result{Message: marked(m, mark)}, nil }, to...)
}

func failing(id string, fails func(id int) bool, to ...*flows.Node) *flows.Node {
	return step(id, func(m *message.Message) (nodes.Result, error) {
		if fails(idOf(m)) {
			return nodes.Result{}, errors.New("no good")
		}
		return nodes.Result{Message: m}, nil
	}, to...)
}

// slowGate passes a few messages at a time, as a throttle does.
type slowGate struct{ every time.Duration }

func (g slowGate) Send(ctx context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	select {
	case <-time.After(g.every):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for i := range min(len(batch), 3) {
		batch[i].Message = marked(batch[i].Message, "~")
		batch[i].Confirm()
	}
	return nil, nil
}

func (slowGate) Close() error { return nil }

func gate(id string, sink nodes.Sink, to ...*flows.Node) *flows.Node {
	open := func(context.Context, nodes.Link) (nodes.Sink, error) { return sink, nil }
	return &flows.Node{ID: id, Kind: "gate", Fingerprint: id, Gate: &nodes.SinkPlan{Name: id, Open: open}, To: [][]*flows.Node{to}, OnError: flows.DefaultOnError}
}

func (w *world) sinkNode(id, name string) (n *flows.Node) {
	w.do(func() {
		n = &flows.Node{ID: id, Kind: "sink", Fingerprint: name, Sink: w.sink(name), Target: name, OnError: flows.DefaultOnError}
	})
	return n
}

var planCount int

// plan makes a flow of a source that feeds the given nodes, and all that they lead to.
func (w *world) plan(first ...*flows.Node) *flows.Flow {
	id, err := expression.Compile("headers.message_id", expression.Scope{})
	if err != nil {
		panic(err)
	}
	source := &flows.Node{ID: "source", Counted: true, Kind: "source", Fingerprint: "in", UniqueID: id, To: [][]*flows.Node{first}, OnError: flows.DefaultOnError}
	w.do(func() { source.Source = w.source(false) })
	planCount++
	plan := &flows.Flow{Name: "test", Fingerprint: fmt.Sprint(planCount), Delivery: flows.AtLeastOnce, Window: 20, WindowBytes: flows.DefaultWindowBytes}
	var add func(*flows.Node)
	add = func(n *flows.Node) {
		if n == nil || plan.Node(n.ID) != nil {
			return
		}
		plan.Nodes = append(plan.Nodes, n)
		for _, route := range n.To {
			for _, next := range route {
				add(next)
			}
		}
		add(n.OnError.To)
	}
	add(source)
	return plan
}

// A rig is an engine in a world, on a clock that moves only when all else waits.
type rig struct {
	*world
	*engine.Engine
	t *testing.T
}

func inRig(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{world: newWorld(), t: t}
		r.Engine = r.start(engine.Options{})
		defer func() { r.Stop() }()
		test(r)
		r.do(func() {
			for _, fault := range r.faults {
				t.Error(fault)
			}
		})
	})
}

func (r *rig) run(plan *flows.Flow) { r.Apply([]*flows.Flow{plan}) }

func (r *rig) restart() {
	r.Stop()
	r.Engine = r.start(engine.Options{})
}

func (r *rig) pass(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
}

func (r *rig) status() engine.FlowStatus {
	r.t.Helper()
	status, err := r.FlowStatus("test")
	if err != nil {
		r.t.Fatal(err)
	}
	return status
}

func (r *rig) letters() (letters []*store.DeadLetter) {
	r.do(func() { letters = inOrder(r.dead) })
	return letters
}

func (r *rig) count(of func() int) (n int) {
	r.do(func() { n = of() })
	return n
}

func span(from, to int, mark string) (bodies []string) {
	for id := from; id <= to; id++ {
		bodies = append(bodies, fmt.Sprint(id, mark))
	}
	return bodies
}
