package engine_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/expression"
	"flowbridge/internal/message"
	"flowbridge/internal/store"
	"flowbridge/nodes"
)

// A cache drops the repeats among the last so many ids, as Artemis does.
type cache struct {
	nodes.Sink
	size int
	ids  *[]string
	// taken counts the deliveries that it did not know.
	taken *int
}

func (c cache) Remembers() (int, time.Duration) { return c.size, 0 }

func (c cache) Send(_ context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	for i := range batch {
		if id := batch[i].UniqueID; !slices.Contains((*c.ids)[max(len(*c.ids)-c.size, 0):], id) {
			*c.ids = append(*c.ids, id)
			*c.taken++
		}
		batch[i].Confirm()
	}
	return nil, nil
}

func (c cache) behind(sink *flows.Node) {
	wrapSink(sink.Sink, func(s nodes.Sink) nodes.Sink { return cache{s, c.size, c.ids, c.taken} })
}

func (r *rig) splitInto(into cache, others ...*flows.Node) *flows.Flow {
	sink := r.sinkNode("sink", "a")
	into.behind(sink)
	split := step("split", nil, sink)
	split.Step = thousandfold{}
	plan := r.plan(append(others, split)...)
	plan.Delivery = flows.ExactlyOnce
	return plan
}

func TestPartsStayWithinWhatTheTargetRemembers(t *testing.T) {
	inRig(t, func(r *rig) {
		artemis := cache{size: 4000, ids: new([]string), taken: new(int)}
		r.set("b", func(t *target) { t.down = true })
		r.publish(8)
		r.run(r.splitInto(artemis, r.sinkNode("other", "b")))
		r.pass(10 * time.Second)
		r.crash()
		r.restart()
		r.set("b", func(t *target) { t.down = false })
		r.run(r.splitInto(artemis, r.sinkNode("other", "b")))
		r.pass(30 * time.Second)
		r.wantAcked(8)
		if *artemis.taken != 8000 {
			t.Fatalf("the target took %d parts", *artemis.taken)
		}
	})
}

func TestMessageWithMorePartsThanTheTargetRemembersIsKeptWhole(t *testing.T) {
	inRig(t, func(r *rig) {
		small := cache{size: 900, ids: new([]string), taken: new(int)}
		r.publish(1)
		r.run(r.splitInto(small))
		r.pass(10 * time.Second)
		if letters := r.letters(); *small.taken != 0 || len(letters) != 1 || !strings.Contains(letters[0].Cause, "has 1000 parts") {
			t.Fatalf("the target took %d parts; dead letters %+v", *small.taken, letters)
		}
	})
}

func TestSourceIdentityIsTheInstancesOwnAndOutlastsARestart(t *testing.T) {
	inRig(t, func(r *rig) {
		identity := func(instance string) (id string) {
			r.Stop()
			r.Engine = r.start(engine.Options{Instance: instance})
			r.run(r.plan(r.sinkNode("sink", "a")))
			r.pass(time.Second)
			r.do(func() { id = r.consumers[0].link.Identity })
			return id
		}
		if first, again, other := identity("one"), identity("one"), identity("two"); first == "" || again != first || other == first {
			t.Errorf("%q, then %q, and %q on another instance", first, again, other)
		}
	})
}

func TestAfterACrashOrALossASourceGivesItsBrokerTimeToRequeue(t *testing.T) {
	inRig(t, func(r *rig) {
		published := 0
		wantRead := func(when string, atOnce bool, event func()) {
			event()
			r.publish(1)
			r.pass(900 * time.Millisecond)
			if published++; (len(r.got("a")) == published) != atOnce {
				t.Errorf("%s: %d of %d were read at once", when, len(r.got("a")), published)
			}
			r.pass(time.Minute)
			r.want("a", span(1, published, ""))
		}
		start := func(crashed bool) func() {
			return func() {
				r.Stop()
				r.Engine = r.start(engine.Options{Crashed: crashed})
				plan := r.plan(r.sinkNode("sink", "a"))
				plan.Nodes[0].Connection = &nodes.Connection{}
				r.run(plan)
			}
		}
		wantRead("after a clean stop", true, start(false))
		wantRead("after a loss", false, func() { r.do(r.cutSource) })
		wantRead("after a crash", false, start(true))
	})
}

func TestCheckpointDoesNotGrowWithTheSizeOfAReplay(t *testing.T) {
	const pages, page = 50, 1000
	inRig(t, func(r *rig) {
		plan := r.plan(r.sinkNode("sink", "a"))
		plan.Delivery, plan.Window = flows.ExactlyOnce, 2*page
		r.run(plan)
		r.pass(10 * time.Second)
		for n := range pages {
			var letters []*store.DeadLetter
			for id := n*page + 1; id <= (n+1)*page; id++ {
				letters = append(letters, &store.DeadLetter{Held: store.Held{ID: int64(id), Message: numbered(id)}})
			}
			if _, err := r.Replay(context.Background(), "test", letters); err != nil {
				t.Fatal(err)
			}
		}
		r.restart()
		if got, ids := len(r.got("a")), r.checkpointSize("a")/12; got != pages*page || ids > 25*page {
			t.Fatalf("%d were delivered, and the checkpoint lists %d", got, ids)
		}
	})
}

func (r *rig) checkpointSize(name string) (bytes int) {
	r.set(name, func(t *target) {
		for _, waiting := range t.checkpoints {
			bytes += len(slices.Concat(waiting...))
		}
	})
	return bytes
}

func TestPartsStayWithinWhatTheTargetRemembersAcrossAGate(t *testing.T) {
	for _, after := range []string{"source", "split"} {
		t.Run("after the "+after, func(t *testing.T) {
			inRig(t, func(r *rig) {
				artemis := cache{size: 4000, ids: new([]string), taken: new(int)}
				throttled := func() *flows.Flow {
					plan := r.splitInto(artemis, r.sinkNode("other", "b"))
					route := plan.Node(after).To[0]
					throttle := gate("throttle", slowGate{time.Millisecond}, route[len(route)-1])
					route[len(route)-1], plan.Nodes, plan.Window = throttle, append(plan.Nodes, throttle), 500
					return plan
				}
				r.set("b", func(t *target) { t.down = true })
				r.publish(5)
				r.run(throttled())
				r.pass(10 * time.Second)
				r.crash()
				r.restart()
				r.set("b", func(t *target) { t.down = false })
				r.run(throttled())
				r.pass(30 * time.Second)
				r.wantAcked(5)
				if *artemis.taken != 5000 {
					t.Fatalf("the target took %d parts", *artemis.taken)
				}
			})
		})
	}
}

// growing makes more parts of each message than of the one before.
type growing struct{ thousandfold }

func (growing) Apply(_ *expression.Run, m *message.Message) (nodes.Result, error) {
	return nodes.Result{Parts: slices.Repeat([]*message.Message{m}, 500*idOf(m))}, nil
}

func TestPartsThatAwaitAnEarlierMessageDoNotHoldItBack(t *testing.T) {
	inRig(t, func(r *rig) {
		// The second message's parts fill the share, and cannot be acknowledged before the first.
		artemis := cache{size: 4000, ids: new([]string), taken: new(int)}
		beside := func(target string) *flows.Flow {
			other := r.sinkNode("other", target)
			other.OnError.Retry = []time.Duration{24 * time.Hour}
			plan := r.splitInto(artemis, other)
			plan.Node("split").Step = growing{}
			source := plan.Nodes[0]
			r.do(func() { source.Source = r.source(true) })
			source.Source.Patient, plan.Window = true, 500
			return plan
		}
		r.set("b", refusing(func(id, _ int) bool { return id == 1 }))
		r.publish(2)
		r.run(beside("b"))
		r.pass(time.Minute)
		r.run(beside("c"))
		r.pass(time.Hour)
		r.wantAcked(2)
	})
}
