package engine_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/nodes"
)

func TestAChangedSubscriptionIsReplacedOnlyOnTheOperatorsWord(t *testing.T) {
	inRig(t, func(r *rig) {
		run := func(selector string) (opens int) {
			plan := r.plan(r.sinkNode("sink", "a"))
			source := plan.Nodes[0]
			source.Fingerprint, source.Source.Subscription.Name, source.Source.Subscription.Definition = selector, "desk", selector
			r.run(plan)
			r.pass(time.Minute)
			return r.count(func() int { return r.sourceOpens })
		}
		wantOpens := func(when string, got, want int) {
			if got != want {
				t.Fatalf("%s: %d opens, want %d", when, got, want)
			}
		}
		wantOpens("first", run("emea"), 1)
		wantOpens("edited", run("amer"), 1)
		r.wantState(engine.Waiting, "flowbridge resume test")
		wantOpens("changed back", run("emea"), 2)
		r.restart()
		wantOpens("edited while stopped", run("amer"), 2)
		if err := r.Resume(context.Background(), "test", 0); err != nil {
			t.Fatal(err)
		}
		r.publish(1)
		r.pass(time.Second)
		r.want("a", span(1, 1, ""))
		wantOpens("edited again", run("apac"), 3)
		r.restart()
		wantOpens("as it was replaced", run("amer"), 4)

		removed := &nodes.SourcePlan{Unsubscribe: func(context.Context) error { return errGone }}
		removed.Subscription.Name = "desk"
		if err := r.Unsubscribe(context.Background(), "test", removed); !errors.Is(err, errGone) {
			t.Fatal(err)
		}
		wantOpens("not unsubscribed", run("apac"), 4)
		removed.Unsubscribe = func(context.Context) error { return nil }
		if err := r.Unsubscribe(context.Background(), "test", removed); err != nil {
			t.Fatal(err)
		}
		wantOpens("unsubscribed", run("apac"), 5)
	})
}

type cumulative struct{ nodes.Source }

func (cumulative) AcksCumulatively() bool { return true }

func TestASourceThatCountedOnAStraightFlowReconnectsWhenItIsNoLonger(t *testing.T) {
	inRig(t, func(r *rig) {
		r.set("a", func(t *target) { t.delay = 100 * time.Millisecond })
		r.publish(100)
		for _, others := range [][]*flows.Node{nil, {r.sinkNode("other", "b")}} {
			sink := r.sinkNode("sink", "a")
			sink.Connection = &nodes.Connection{}
			plan := r.plan(append(others, sink)...)
			open := plan.Nodes[0].Source.Open
			plan.Nodes[0].Source.Open = func(ctx context.Context, link nodes.Link) (nodes.Source, error) {
				source, err := open(ctx, link)
				return cumulative{source}, err
			}
			r.run(plan)
			r.pass(150 * time.Millisecond)
		}
		r.pass(time.Minute)
		r.want("a", span(1, 100, ""))
		r.do(func() {
			if r.sourceOpens != 2 || r.consumers[0].link.Straight {
				t.Errorf("%d opens, the last with %+v", r.sourceOpens, r.consumers[0].link)
			}
		})
	})
}

func TestOnlyAFlowWithOneFixedSinkOnABrokerIsStraight(t *testing.T) {
	for name, edit := range map[string]func(*rig, *flows.Node) *flows.Flow{
		"straight":  func(r *rig, sink *flows.Node) *flows.Flow { return r.plan(marking("map", "x", sink)) },
		"two sinks": func(r *rig, sink *flows.Node) *flows.Flow { return r.plan(sink, r.sinkNode("other", "b")) },
		"gate":      func(r *rig, sink *flows.Node) *flows.Flow { return r.plan(gate("gate", slowGate{}, sink)) },
		"computed":  func(r *rig, sink *flows.Node) *flows.Flow { sink.Sink.Name += "{{ body }}"; return r.plan(sink) },
		"no broker": func(r *rig, sink *flows.Node) *flows.Flow { sink.Connection = nil; return r.plan(sink) },
		"exactly-once": func(r *rig, sink *flows.Node) *flows.Flow {
			plan := r.plan(sink)
			plan.Delivery = flows.ExactlyOnce
			return plan
		},
	} {
		inRig(t, func(r *rig) {
			sink := r.sinkNode("sink", "a")
			sink.Connection = &nodes.Connection{}
			r.run(edit(r, sink))
			r.pass(time.Second)
			r.do(func() {
				if got := r.consumers[0].link.Straight; got != (name == "straight") {
					t.Errorf("%s: Straight is %v", name, got)
				}
			})
		})
	}
}
