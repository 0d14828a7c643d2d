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

// surging makes one part of each of the first ten messages, and 900 of each later one.
type surging struct{ thousandfold }

func (surging) Apply(_ *expression.Run, m *message.Message) (nodes.Result, error) {
	return nodes.Result{Parts: slices.Repeat([]*message.Message{m}, 1+899*min(idOf(m)/11, 1))}, nil
}

// openGate passes all that it is offered.
type openGate struct{ slowGate }

func (openGate) Send(_ context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	for i := range batch {
		batch[i].Confirm()
	}
	return nil, nil
}

// single is a split that makes one part.
type single struct{ thousandfold }

func (single) Apply(_ *expression.Run, m *message.Message) (nodes.Result, error) {
	return nodes.Result{Parts: []*message.Message{m}}, nil
}

func TestASurgeOfPartsStaysWithinWhatTheTargetRemembers(t *testing.T) {
	for name, before := range map[string]func(split *flows.Node) *flows.Node{
		"behind a gate": func(split *flows.Node) *flows.Node { return gate("gate", openGate{}, split) },
		"behind a split and a gate": func(split *flows.Node) *flows.Node {
			first := step("first", nil, gate("gate", openGate{}, split))
			first.Step = single{}
			return first
		},
		"on an error path": func(split *flows.Node) *flows.Node {
			check := failing("check", func(int) bool { return true })
			check.OnError = flows.OnError{Then: flows.Forward, To: split}
			return check
		},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				artemis := cache{size: 4000, ids: new([]string), taken: new(int)}
				run := func(other string) {
					split := r.splitInto(artemis).Node("split")
					split.Step = surging{}
					plan := r.plan(r.sinkNode("other", other), before(split))
					plan.Delivery, plan.Window = flows.ExactlyOnce, 500
					r.run(plan)
					r.pass(10 * time.Second)
				}
				r.do(func() { r.target("b").down, r.target("c").down = true, true })
				r.publish(16)
				run("b")
				run("c")
				r.crash()
				r.restart()
				run("d")
				r.wantAcked(16)
				if want := 10 + 6*900; *artemis.taken != want {
					t.Fatalf("the target took %d parts, want %d", *artemis.taken, want)
				}
			})
		})
	}
}

func TestPartsOfAMessageThatMustWalkAgainDoNotHoldItBack(t *testing.T) {
	inRig(t, func(r *rig) {
		// The pause takes back one copy, and the other is split afterwards.
		artemis := cache{size: 4000, ids: new([]string), taken: new(int)}
		plan := r.plan(gate("gate", lateGate{}, r.splitInto(artemis).Node("split")), r.sinkNode("other", "b"))
		plan.Delivery = flows.ExactlyOnce
		r.set("b", func(t *target) { t.down = true })
		r.publish(1)
		r.run(plan)
		r.pass(time.Second)
		if err := r.Pause(context.Background(), "test", "by the test"); err != nil {
			t.Fatal(err)
		}
		r.pass(time.Hour)
		r.set("b", func(t *target) { t.down = false })
		if err := r.Resume(context.Background(), "test", 0); err != nil {
			t.Fatal(err)
		}
		r.pass(time.Hour)
		r.want("b", span(1, 1, ""))
	})
}

// lateGate passes a batch after ten seconds, come what may.
type lateGate struct{ openGate }

func (g lateGate) Send(ctx context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	time.Sleep(10 * time.Second)
	return g.openGate.Send(ctx, batch)
}
