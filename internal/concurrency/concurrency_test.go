package concurrency_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/message"
	_ "flowbridge/internal/seeded"
	"flowbridge/internal/store"
	"flowbridge/nodes"
	"flowbridge/nodes/file"
	"flowbridge/nodes/local"
	"flowbridge/nodes/nodetest"
	"flowbridge/nodes/request"
)

// A step is what a target does with one attempt.
type step struct {
	takes time.Duration
	fault string
}

// A target is a slow service, and the finite source that feeds it.
type target struct {
	keys   []string
	script []step

	mu            sync.Mutex
	read, acked   int
	tries         int
	active, most  int
	got           map[string][]int
	earliestRetry time.Time
	tooEarly      int
}

func (g *target) Receive(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	for ; g.read < len(g.keys) && len(batch) < cap(batch); g.read++ {
		m := &message.Message{Headers: message.Headers{Key: g.keys[g.read], DeliveryCount: g.read}}
		batch = append(batch, nodes.Received{Message: m})
	}
	if len(batch) == 0 {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return batch, nil
}

func (g *target) Ack(_ context.Context, acks []nodes.Ack) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.acked += len(acks)
	return nil
}

func (g *target) Close() error { return nil }

func (g *target) Send(_ context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	g.mu.Lock()
	next := step{takes: time.Second}
	if g.tries < len(g.script) {
		next = g.script[g.tries]
	}
	if time.Until(g.earliestRetry) > 0 && time.Until(g.earliestRetry) < time.Minute {
		g.tooEarly++
	}
	g.tries, g.active = g.tries+1, g.active+1
	g.most = max(g.most, g.active)
	g.mu.Unlock()

	time.Sleep(next.takes)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.active--
	switch d := &batch[0]; next.fault {
	case "full":
		g.earliestRetry = time.Now().Add(time.Minute)
		d.Fail(nodes.OutageFor(time.Minute, errors.New("full")))
	case "down":
		return nil, nodes.Outage(errors.New("down"))
	default:
		h := d.Message.Headers
		g.got[h.Key] = append(g.got[h.Key], h.DeliveryCount)
		d.Confirm()
	}
	return nil, nil
}

// noStore is the store of a flow that has nothing to keep.
type noStore struct{ engine.Store }

func (noStore) Parked(context.Context, string) ([]*store.Held, error) { return nil, nil }
func (noStore) Pauses(context.Context) (map[string]string, error)     { return nil, nil }
func (noStore) Note(context.Context, string) ([]byte, error)          { return nil, nil }

func (g *target) kinds() nodes.Kinds {
	return nodes.Kinds{Steps: []nodes.StepKind{request.Kind}, Connectors: []nodes.Connector{file.Connector(nil), local.Connector(nil), {
		Name: "slow",
		Source: &nodes.Side[nodes.SourcePlan]{Plan: func(nodes.Load, nodes.Endpoint) nodes.SourcePlan {
			return nodes.SourcePlan{Open: func(context.Context, nodes.Link) (nodes.Source, error) { return g, nil }}
		}},
		Sink: &nodes.Side[nodes.SinkPlan]{Plan: func(nodes.Load, nodes.Endpoint) nodes.SinkPlan {
			return nodes.SinkPlan{Open: func(context.Context, nodes.Link) (nodes.Sink, error) { return g, nil }}
		}},
	}}}
}

// run has the engine feed the target for a span of simulated time.
func (g *target) run(t *testing.T, settings string, span time.Duration) (acked int) {
	flow, err := nodetest.Load(t, g.kinds(), "nodes:\n- source: slow\n- sink: {slow: {}, "+settings+"}")
	if err != nil {
		t.Fatal(err)
	}
	g.got = map[string][]int{}
	synctest.Test(t, func(*testing.T) {
		e := engine.New(engine.Options{Store: noStore{}})
		defer e.Stop()
		e.Apply([]*flows.Flow{flow})
		time.Sleep(span)
		g.mu.Lock()
		defer g.mu.Unlock()
		acked = g.acked
	})
	return acked
}

func TestEveryLaneIsKeptBusy(t *testing.T) {
	for _, settings := range []string{"concurrency: 10", "concurrency: 10, order_key: headers.key"} {
		g := &target{}
		for i := range 400 {
			g.keys = append(g.keys, fmt.Sprint(i%10))
		}
		if acked := g.run(t, settings, 41*time.Second); acked != 400 || g.most != 10 {
			t.Errorf("%s: %d of 400 one-second messages went in 41 s, at most %d at once", settings, acked, g.most)
		}
	}
}

func TestAKeyKeepsItsOrderAcrossOutages(t *testing.T) {
	steps := rapid.Custom(func(r *rapid.T) step {
		return step{
			takes: time.Duration(rapid.IntRange(1, 900).Draw(r, "ms")) * time.Millisecond,
			fault: rapid.SampledFrom([]string{"", "", "", "", "", "", "full", "down"}).Draw(r, "fault"),
		}
	})
	rapid.Check(t, func(r *rapid.T) {
		lanes := rapid.IntRange(2, 6).Draw(r, "lanes")
		g := &target{
			keys:   rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", "b", "c", "d"}), 20, 150).Draw(r, "keys"),
			script: rapid.SliceOfN(steps, 10, 100).Draw(r, "script"),
		}
		acked := g.run(t, fmt.Sprintf("concurrency: %d, order_key: headers.key", lanes), 3*time.Hour)
		delivered := 0
		for key, got := range g.got {
			if delivered += len(got); !slices.IsSorted(got) {
				r.Fatalf("the key %q arrived as %v", key, got)
			}
		}
		if acked != len(g.keys) || delivered != acked || g.most > lanes || g.tooEarly > 0 {
			r.Fatalf("of %d: %d delivered, %d acknowledged, %d at once, %d before the target's time", len(g.keys), delivered, acked, g.most, g.tooEarly)
		}
	})
}

func TestWhereLanesAreRefused(t *testing.T) {
	for _, c := range []struct{ top, nodes, want string }{
		{"order: strict", "sink: {slow: {}, concurrency: 2}", "`order: strict` has one message"},
		{"order: strict", "request: {http: 'http://localhost/', concurrency: 2}\n- sink: slow", "`order: strict` has one message"},
		{"delivery: exactly-once", "sink: {connection: local, queue: q, concurrency: 2}", "under exactly-once"},
		{"", "sink: {file: out.jsonl, concurrency: 2}", "one writer"},
		{"", "sink: {slow: {}, order_key: body.id}", "needs `concurrency`"},
		{"", "sink: {slow: {}, concurrency: 0}", "concurrency"},
		{"", "request: {connection: local, queue: q, reply_queue: r, concurrency: 2}\n- sink: slow", "each other's answers"},
	} {
		_, err := nodetest.Load(t, new(target).kinds(), c.top+"\nnodes:\n- source: elsewhere\n- "+c.nodes)
		nodetest.ErrorSays(t, err, c.want)
	}
}
