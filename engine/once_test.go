package engine_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"flowbridge/engine"
	"flowbridge/flows"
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

func (r *rig) splitInto(into cache, others ...*flows.Node) *flows.Flow {
	sink := r.sinkNode("sink", "a")
	open := sink.Sink.Open
	sink.Sink.Open = func(ctx context.Context, link nodes.Link) (_ nodes.Sink, err error) {
		opened := into
		opened.Sink, err = open(ctx, link)
		return opened, err
	}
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
