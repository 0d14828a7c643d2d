package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/store"
	"flowbridge/nodes"
)

// A line is a source on a broker of its own, and the node that it feeds.
type line struct {
	id     string
	broker *world
	first  *flows.Node
}

func planOf(lines ...line) (plan *flows.Flow) {
	var all []*flows.Node
	for _, l := range lines {
		plan = l.broker.plan(l.first)
		source, name := plan.Nodes[0], fmt.Sprintf("%p", l.broker)
		source.ID, source.Fingerprint, source.Source.Name = l.id, name, name
		source.Counted = strings.HasPrefix(l.id, "source")
		all = append(all, slices.DeleteFunc(plan.Nodes, func(n *flows.Node) bool { return slices.Contains(all, n) })...)
	}
	plan.Nodes = all
	return plan
}

func TestMessagesStayWithTheirSourceWhenIdsShift(t *testing.T) {
	for _, window := range []int{20, 30} { // the second replaces every connection
		inRig(t, func(r *rig) {
			r.set("payments", func(t *target) { t.full = true })
			r.run(planOf(line{"source", r.world, r.sinkNode("sink", "payments")}))
			r.publish(5)
			r.pass(time.Second)
			plan := planOf(line{"source", newWorld(), r.sinkNode("sink", "refunds")}, line{"source-2", r.world, r.sinkNode("sink-2", "payments")})
			plan.Window = window
			r.run(plan)
			r.pass(time.Second)
			r.set("payments", func(t *target) { t.full = false })
			r.pass(time.Minute)
			r.want("refunds")
			r.want("payments", span(1, 5, ""))
		})
	}
}

func TestMessagesOfARemovedSourceTakeNoOtherSourcesPath(t *testing.T) {
	inRig(t, func(r *rig) {
		other := newWorld()
		r.set("payments", func(t *target) { t.full = true })
		r.run(planOf(line{"source", r.world, r.sinkNode("sink", "payments")}, line{"source-2", other, r.sinkNode("sink-2", "refunds")}))
		r.publish(5)
		r.pass(time.Second)
		r.run(planOf(line{"source", other, r.sinkNode("sink", "refunds")}))
		r.pass(time.Minute)
		r.want("refunds")
		if letters := r.letters(); len(letters) != 5 || !strings.Contains(letters[0].Cause, "no longer in the flow") {
			t.Fatalf("dead letters %+v", letters)
		}
	})
}

func TestMessagesOfAnEditedSourceGoOn(t *testing.T) {
	inRig(t, func(r *rig) {
		r.set("a", func(t *target) { t.full = true })
		r.run(planOf(line{"old", r.world, r.sinkNode("sink", "a")}))
		r.publish(5)
		r.pass(time.Second)
		r.run(planOf(line{"new", newWorld(), r.sinkNode("sink", "b")}))
		r.pass(time.Minute)
		r.want("b", span(1, 5, ""))
	})
}

func TestStoredMessageOfAnUnknownSourceIsNotGuessedAt(t *testing.T) {
	inRig(t, func(r *rig) {
		r.parked[1], r.lastID = &store.Held{ID: 1, Flow: "test", Source: "renamed", Message: numbered(1)}, 1
		r.run(planOf(line{"one", r.world, r.sinkNode("sink", "a")}, line{"two", newWorld(), r.sinkNode("sink-2", "b")}))
		r.pass(time.Second)
		r.want("a")
		if letters := r.letters(); len(letters) != 1 || letters[0].Source != "renamed" {
			t.Fatalf("dead letters %+v", letters)
		}
	})
}

func TestSourceReconnectsWhileAnotherSourcesSinkIsDown(t *testing.T) {
	inRig(t, func(r *rig) {
		other := newWorld()
		r.set("b", func(t *target) { t.down = true })
		r.run(planOf(line{"one", r.world, r.sinkNode("sink", "a")}, line{"two", other, r.sinkNode("sink-2", "b")}))
		other.publish(1)
		r.pass(time.Second)
		r.do(r.cutSource)
		r.publish(5)
		r.pass(10 * time.Second)
		r.want("a", span(1, 5, ""))
	})
}

func TestSecondSourceDoesNotChangeWhatCountsAsDelivered(t *testing.T) {
	inRig(t, func(r *rig) {
		other := newWorld()
		plan := func(audit *flows.Node, target string) *flows.Flow {
			fan := marking("fan", "", audit, r.sinkNode("sink", target))
			return planOf(line{"one", r.world, fan}, line{"two", other, fan})
		}
		r.set("a", func(t *target) { t.down = true })
		r.run(plan(r.sinkNode("audit", "audit"), "a"))
		r.publish(5)
		r.pass(time.Second)
		r.run(plan(marking("added", "", r.sinkNode("audit", "audit")), "b"))
		r.pass(time.Second)
		r.want("b", span(1, 5, ""))
		r.want("audit", span(1, 5, ""))
	})
}

// garbled is a source that cannot read its messages whole.
type garbled struct{ nodes.Source }

func (g garbled) Receive(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	batch, err := g.Source.Receive(ctx, batch)
	for i := range batch {
		batch[i].Err = nodes.BadMessage(errors.New("the body is cut short"))
	}
	return batch, err
}

func TestUnreadableMessageStaysBadAfterParking(t *testing.T) {
	inRig(t, func(r *rig) {
		plan := r.plan(r.sinkNode("sink", "a"))
		source := plan.Nodes[0]
		open := source.Source.Open
		source.OnError.Then = flows.Pause
		source.Source.Open = func(ctx context.Context, link nodes.Link) (nodes.Source, error) {
			opened, err := open(ctx, link)
			return garbled{opened}, err
		}
		r.run(plan)
		r.publish(1)
		r.pass(2 * time.Minute)
		r.wantAcked(1)
		r.restart()
		r.run(r.plan(r.sinkNode("sink", "a")))
		r.resume(0)
		r.pass(time.Second)
		r.want("a")
		if letters := r.letters(); len(letters) != 1 || letters[0].Cause != "the body is cut short" {
			t.Fatalf("dead letters %+v", letters)
		}
	})
}

func TestCleanRestartRepeatsNothingThatWasDeliveredAfterParking(t *testing.T) {
	inRig(t, func(r *rig) {
		run := func() { r.run(r.plan(r.sinkNode("first", "a"), r.sinkNode("second", "b"))) }
		r.do(func() { r.target("a").full, r.target("b").full = true, true })
		run()
		r.publish(5)
		r.pass(2 * time.Minute)
		r.set("a", func(t *target) { t.full = false })
		r.pass(time.Minute)
		r.restart()
		r.set("b", func(t *target) { t.full = false })
		run()
		r.pass(time.Minute)
		r.want("a", span(1, 5, ""))
		r.want("b", span(1, 5, ""))
	})
}

func TestSourceIsReadAgainOnceTheStoreIsNoLongerNeeded(t *testing.T) {
	inRig(t, func(r *rig) {
		r.set("a", func(t *target) { t.mute = true })
		r.run(r.plan(r.sinkNode("sink", "a")))
		r.publish(30)
		r.pass(time.Second)
		r.do(func() { r.storeDown = nodes.OutageFor(time.Minute, errors.New("disk I/O error")) })
		r.pass(70 * time.Second) // parking fails, and the messages are handed back
		r.set("a", func(t *target) { t.mute = false })
		r.pass(time.Hour)
		r.wantAcked(30)
	})
}

type slowStore struct{ fakeStore }

func (s slowStore) Parked(ctx context.Context, flow string) ([]*store.Held, error) {
	time.Sleep(7 * time.Second)
	return s.fakeStore.Parked(ctx, flow)
}

func TestStopBeforeTheStoreHasAnsweredLeavesMessagesParked(t *testing.T) {
	inRig(t, func(r *rig) {
		r.parked[1], r.lastID = &store.Held{ID: 1, Flow: "test", Source: "source", Message: numbered(1)}, 1
		r.Engine = engine.New(engine.Options{Store: slowStore{fakeStore{w: r.world}}})
		r.run(r.plan(r.sinkNode("sink", "a")))
		r.Stop()
		if parked := r.count(func() int { return len(r.parked) }); parked != 1 {
			t.Fatalf("%d parked", parked)
		}
	})
}
