package engine_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/expression"
	"flowbridge/internal/message"
	"flowbridge/nodes"
)

func (r *rig) want(target string, bodies ...[]string) {
	r.t.Helper()
	if diff := cmp.Diff(slices.Concat(bodies...), r.got(target)); diff != "" {
		r.t.Fatalf("at %s (-want +got):\n%s", target, diff)
	}
}

func (r *rig) wantState(state engine.State, reason string) {
	r.t.Helper()
	if s := r.status(); s.State != state || !strings.Contains(s.Reason, reason) {
		r.t.Fatalf("the flow is %s (%s); want %s (%s)", s.State, s.Reason, state, reason)
	}
}

func (r *rig) wantAcked(want int) {
	r.t.Helper()
	if got := r.count(func() int { return len(r.acked) }); got != want {
		r.t.Fatalf("%d messages are acknowledged; want %d", got, want)
	}
}

func (r *rig) set(name string, change func(*target)) { r.do(func() { change(r.target(name)) }) }

func refusing(refuse func(id, attempt int) bool) func(*target) {
	return func(t *target) {
		t.verdict = func(id, attempt int) error {
			if refuse(id, attempt) {
				return nodes.Refusal(errors.New("not this one"))
			}
			return nil
		}
	}
}

func TestBatchesOverlapAndALoneMessageWaitsForNothing(t *testing.T) {
	inRig(t, func(r *rig) {
		r.set("a", func(t *target) { t.delay = 100 * time.Millisecond })
		r.run(r.plan(r.sinkNode("sink", "a")))
		r.pass(time.Second)
		for range 10 {
			r.publish(1)
			r.pass(time.Millisecond)
		}
		r.wantAcked(0)
		r.pass(100 * time.Millisecond)
		r.want("a", span(1, 10, ""))
		r.wantAcked(10)
	})
}

func TestWindowBoundsMessagesAndBytes(t *testing.T) {
	for name, c := range map[string]struct{ size, bytes, want int }{
		"count": {10, 1 << 30, 20}, "bytes": {1 << 20, 4<<20 - 1, 4}, "always one": {1 << 20, 10, 1},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.make = func(int) *message.Message { return &message.Message{Body: make([]byte, c.size)} }
				r.set("a", func(t *target) { t.mute = true })
				plan := r.plan(r.sinkNode("sink", "a"))
				plan.WindowBytes = c.bytes
				r.run(plan)
				r.publish(100)
				r.pass(20 * time.Second)
				if got := r.status().InFlight; got != c.want {
					t.Fatalf("%d in flight; want %d", got, c.want)
				}
				r.wantState(engine.Waiting, "no confirmation for")
			})
		})
	}
}

func TestLargeBatchesKeepTheirOrderAndCountsAcrossCores(t *testing.T) {
	inRig(t, func(r *rig) {
		plan := r.plan(marking("map", "m", failing("check", func(id int) bool { return id > 4990 }, r.sinkNode("sink", "a"))))
		plan.Window = flows.DefaultWindow
		r.publish(5000)
		r.run(plan)
		r.pass(time.Second)
		r.want("a", span(1, 4990, "m"))
		if check := r.status().Nodes[2]; check.Counts != (engine.Counts{In: 5000, Out: 4990, Failed: 10}) || check.Routed[0] != 4990 {
			t.Fatalf("counted %+v", check)
		}
	})
}

type thousandfold struct{}

func (thousandfold) Sequential() {}
func (thousandfold) Splits()     {}

func (thousandfold) Apply(_ *expression.Run, m *message.Message) (nodes.Result, error) {
	return nodes.Result{Parts: slices.Repeat([]*message.Message{m}, 1000)}, nil
}

func TestSplitsDoNotMultiplyTheWindow(t *testing.T) {
	inRig(t, func(r *rig) {
		r.set("a", func(t *target) { t.mute = true })
		split := step("split", nil, r.sinkNode("sink", "a"))
		split.Step = thousandfold{}
		r.run(r.plan(split))
		r.publish(20)
		r.pass(time.Second)
		if waiting := r.status().Nodes[2].Waiting; waiting != 1000 {
			t.Fatalf("%d parts are in memory", waiting)
		}
		r.set("a", func(t *target) { t.mute = false })
		r.pass(time.Second)
		r.wantAcked(20)
	})
}

func TestRefusalFollowsTheScheduleAndHoldsNothingUp(t *testing.T) {
	inRig(t, func(r *rig) {
		r.set("b", refusing(func(id, _ int) bool { return id == 3 }))
		r.run(r.plan(r.sinkNode("first", "a"), r.sinkNode("second", "b")))
		r.publish(100)
		r.pass(5900 * time.Millisecond)
		r.wantAcked(99)
		r.pass(200 * time.Millisecond)
		r.wantAcked(100)
		r.want("a", span(1, 100, ""))
		letters := r.letters()
		if len(letters) != 1 {
			t.Fatalf("%d dead letters", len(letters))
		}
		if l := letters[0]; l.Node != "second" || l.Attempts != 3 || l.Cause != "not this one" || len(l.Delivered) != 1 || l.Delivered[0].Destination != "a" {
			t.Fatalf("dead letter %+v", l)
		}
	})
}

func TestStrictOrderLetsNothingOvertakeARetry(t *testing.T) {
	inRig(t, func(r *rig) {
		r.set("a", refusing(func(id, attempt int) bool { return id == 40 && attempt == 1 }))
		plan := r.plan(r.sinkNode("sink", "a"))
		plan.StrictOrder = true
		r.run(plan)
		r.publish(100)
		r.pass(2 * time.Second)
		r.want("a", span(1, 100, ""))
	})
}

func TestOutageOfOneSinkRepeatsNothingAtAnother(t *testing.T) {
	inRig(t, func(r *rig) {
		r.set("b", func(t *target) { t.down = true })
		r.run(r.plan(r.sinkNode("first", "a"), r.sinkNode("second", "b")))
		r.publish(50)
		r.pass(30 * time.Second)
		r.wantState(engine.Waiting, "fake queue b: connection refused")
		if opens := r.count(func() int { return r.target("b").opens }); opens >= 20 {
			t.Errorf("%d attempts to connect in 30 s", opens)
		}
		r.pass(time.Hour)
		r.set("b", func(t *target) { t.down = false })
		r.pass(10 * time.Second)
		r.want("a", span(1, 50, ""))
		r.want("b", span(1, 50, ""))
		r.wantState(engine.Running, "")
		if len(r.letters()) > 0 {
			t.Error("an outage made dead letters")
		}
	})
}

func TestLongStallParksAndStopsConsuming(t *testing.T) {
	inRig(t, func(r *rig) {
		r.set("a", func(t *target) { t.full = true })
		r.run(r.plan(r.sinkNode("sink", "a")))
		r.publish(50)
		r.pass(59 * time.Second)
		r.wantAcked(0)
		r.pass(time.Hour)
		r.wantAcked(20)
		if parked, consumers := r.count(func() int { return len(r.parked) }), r.count(func() int { return len(r.consumers) }); parked != 20 || consumers != 0 {
			t.Fatalf("%d parked, %d consumers", parked, consumers)
		}
		r.crash()
		r.restart()
		r.set("a", func(t *target) { t.full = false })
		r.run(r.plan(r.sinkNode("sink", "a")))
		r.pass(time.Minute)
		r.want("a", span(1, 50, ""))
	})
}

func TestSourceLostInAStallIsNotReadAgainUntilItEnds(t *testing.T) {
	inRig(t, func(r *rig) {
		r.set("a", func(t *target) { t.mute = true })
		r.run(r.plan(r.sinkNode("sink", "a")))
		r.publish(1)
		for range 50 { // a broker with a short consumer timeout
			r.pass(2 * time.Second)
			r.do(r.cutSource)
		}
		if returns := r.count(func() int { return r.returns[1] }); returns != 1 {
			t.Fatalf("the message went back %d times", returns)
		}
	})
}

func TestMessageThatKillsConnectionsIsRefusedAlone(t *testing.T) {
	inRig(t, func(r *rig) {
		r.set("a", func(t *target) { t.poison = func(id int) bool { return id == 5 } })
		r.run(r.plan(r.sinkNode("sink", "a")))
		r.publish(10)
		r.pass(50 * time.Second)
		r.wantAcked(10)
		if letters := r.letters(); len(letters) != 1 || idOf(letters[0].Message) != 5 || !strings.Contains(letters[0].Cause, "broke 3 healthy connections") {
			t.Fatalf("dead letters %+v", letters)
		}
		if alone := r.count(func() int { return r.target("a").opensAlone }); alone < 3 {
			t.Fatalf("only %d of the connections that it broke were its own", alone)
		}
	})
}

func TestServerThatDropsEveryConnectionBlamesNoMessage(t *testing.T) {
	inRig(t, func(r *rig) {
		r.set("a", func(t *target) { t.mute = true })
		r.run(r.plan(r.sinkNode("sink", "a")))
		r.publish(1)
		for range 3000 {
			r.pass(10 * time.Millisecond)
			r.set("a", (*target).cut)
		}
		if s, opens := r.status(), r.count(func() int { return r.target("a").opens }); s.Nodes[1].Retried > 0 || opens >= 20 {
			t.Fatalf("%d retries and %d connections", s.Nodes[1].Retried, opens)
		}
	})
}

func TestBadMessagesCostOnlyThemselves(t *testing.T) {
	inRig(t, func(r *rig) {
		r.make = func(id int) *message.Message {
			m := numbered(id)
			switch id {
			case 2:
				m.Hops = 16
			case 3:
				m.Headers.Expires = time.Now().Add(-time.Second)
			case 5:
				m.Hops, m.Headers.Expires = 15, time.Now().Add(time.Hour)
			}
			return m
		}
		crashing := step("map", func(m *message.Message) (nodes.Result, error) {
			if idOf(m) == 4 {
				panic("oops")
			}
			return nodes.Result{Message: m}, nil
		}, r.sinkNode("sink", "a"))
		r.run(r.plan(crashing))
		r.publish(5)
		r.pass(time.Second)
		r.want("a", []string{"1", "5"})
		causes := map[int]string{}
		for _, letter := range r.letters() {
			causes[idOf(letter.Message)] = letter.Cause
		}
		for id, cause := range map[int]string{2: "loop", 3: "expired", 4: "internal error: oops"} {
			if !strings.Contains(causes[id], cause) {
				t.Errorf("message %d failed with %q", id, causes[id])
			}
		}
	})
}

func TestErrorPathGetsTheOriginalAndItsFailureIsDeadLettered(t *testing.T) {
	inRig(t, func(r *rig) {
		describe := step("describe", func(m *message.Message) (nodes.Result, error) {
			return nodes.Result{Message: marked(m, " at "+m.Failure.Node+": "+m.Failure.Message)}, nil
		}, failing("strict", func(id int) bool { return id == 4 }, r.sinkNode("errors", "errors")))
		describe.To[0][0].OnError.Then = flows.Drop
		check := failing("check", func(id int) bool { return id%2 == 0 }, r.sinkNode("sink", "a"))
		check.OnError = flows.OnError{Then: flows.Forward, To: describe}
		r.run(r.plan(marking("map", "m", check)))
		r.publish(4)
		r.pass(time.Second)
		r.want("a", []string{"1m", "3m"})
		r.want("errors", []string{"2 at check: no good"})
		if letters := r.letters(); len(letters) != 1 || string(letters[0].Message.Body) != "4" {
			t.Fatalf("dead letters %+v", letters)
		}
	})
}

func TestFailurePausesUntilTheFlowIsMendedAndResumed(t *testing.T) {
	inRig(t, func(r *rig) {
		broken := func() *flows.Flow {
			check := failing("check", func(id int) bool { return id == 3 }, r.sinkNode("sink", "a"))
			check.OnError.Then = flows.Pause
			return r.plan(check)
		}
		r.run(broken())
		r.publish(40)
		r.pass(time.Hour)
		r.restart()
		r.run(broken())
		r.pass(time.Second)
		r.want("a", span(1, 2, ""))
		r.wantState(engine.Paused, "a message failed at check: no good")

		r.run(r.plan(r.sinkNode("sink", "a")))
		if err := r.Resume(context.Background(), "test", 0); err != nil {
			t.Fatal(err)
		}
		r.pass(time.Second)
		r.want("a", span(1, 40, ""))
	})
}

func TestResumeForACountLetsJustThoseThrough(t *testing.T) {
	inRig(t, func(r *rig) {
		ctx := context.Background()
		r.run(r.plan(r.sinkNode("sink", "a")))
		if err := r.Resume(ctx, "test", 1); !errors.Is(err, engine.ErrNotPaused) {
			t.Fatal(err)
		}
		if err := r.Pause(ctx, "test", "for a look"); err != nil {
			t.Fatal(err)
		}
		r.pass(time.Second)
		r.publish(100)
		for i := 1; i <= 25; i++ {
			if err := r.Resume(ctx, "test", 2); err != nil {
				t.Fatal(err)
			}
			r.pass(time.Second)
			r.want("a", span(1, 2*i, ""))
		}
		r.wantState(engine.Paused, "for a look")
	})
}

func TestFailingStoreHoldsBackTheAcknowledgement(t *testing.T) {
	inRig(t, func(r *rig) {
		r.run(r.plan(failing("check", func(id int) bool { return id == 1 }, r.sinkNode("sink", "a"))))
		r.pass(time.Second)
		r.do(func() { r.storeDown = errors.New("disk full") })
		r.publish(1)
		r.pass(10 * time.Minute)
		r.wantAcked(0)
		r.wantState(engine.Waiting, "disk full")
		r.do(func() { r.storeDown = nil })
		r.pass(10 * time.Second)
		r.wantAcked(1)
	})
}

func TestReplayLeavesOutDeliveriesAlreadyMade(t *testing.T) {
	inRig(t, func(r *rig) {
		plan := func(fails func(int) bool) *flows.Flow {
			return r.plan(marking("x", "x", r.sinkNode("first", "a")), failing("check", fails, marking("y", "y", r.sinkNode("second", "a"))))
		}
		r.run(plan(func(int) bool { return true }))
		r.publish(3)
		r.pass(time.Second)
		mended := plan(func(id int) bool { return id == 2 })
		r.run(mended)
		r.pass(time.Second)

		failures, err := r.Replay(context.Background(), "test", r.letters())
		if err != nil || failures[0] != nil || failures[1] == nil || failures[2] != nil {
			t.Fatalf("replay gave %v, %v", failures, err)
		}
		r.want("a", span(1, 3, "x"), []string{"1y", "3y"})
		if letters := r.letters(); len(letters) != 1 || letters[0].ID != 2 || letters[0].Attempts != 2 {
			t.Fatalf("dead letters %+v", letters)
		}
	})
}

func TestExactlyOnceWaitsForAMissingCheckpoint(t *testing.T) {
	inRig(t, func(r *rig) {
		run := func() {
			plan := r.plan(r.sinkNode("sink", "a"))
			plan.Delivery = flows.ExactlyOnce
			r.run(plan)
		}
		run()
		r.publish(5)
		r.pass(10 * time.Second)
		r.restart()
		var queue string
		r.set("a", func(t *target) {
			for name, waiting := range t.checkpoints {
				if len(waiting) > 0 {
					queue, t.checkpoints[name] = name, nil
				}
			}
		})
		run()
		r.publish(5)
		r.pass(10 * time.Minute)
		r.want("a", span(1, 5, ""))
		r.wantState(engine.Waiting, "waiting for the checkpoint on "+queue)
		r.set("a", func(t *target) { t.checkpoints[queue] = [][]byte{[]byte("{}")} })
		r.pass(time.Minute)
		r.want("a", span(1, 10, ""))
	})
}

func TestExactlyOnceEndpointsKeepTheirIdentitiesAcrossRestarts(t *testing.T) {
	inRig(t, func(r *rig) {
		identities := func() (all []string) {
			plan := r.plan(r.sinkNode("one", "a"), r.sinkNode("two", "a"))
			plan.Delivery = flows.ExactlyOnce
			r.run(plan)
			r.pass(10 * time.Second)
			r.set("a", func(t *target) {
				all = []string{r.consumers[0].link.Identity, t.sinks[0].link.Identity, t.sinks[1].link.Identity}
			})
			slices.Sort(all)
			return slices.Compact(all)
		}
		before := identities()
		r.restart()
		if after := identities(); !slices.Equal(after, before) || before[0] == "" || len(before) != 3 {
			t.Errorf("a source and two sinks were %q, and then %q", before, after)
		}
	})
}

func TestCheckpointForgetsWhatCannotComeAgain(t *testing.T) {
	inRig(t, func(r *rig) {
		plan := r.plan(r.sinkNode("sink", "a"))
		plan.Delivery = flows.ExactlyOnce
		r.run(plan)
		for i := range 1000 {
			r.publish(1)
			r.pass(time.Second)
			if i == 100 {
				r.do(r.cutSource)
			}
		}
		r.restart()
		if size := r.checkpointSize("a"); size < 30*12 || size > 45*12 {
			t.Fatalf("the checkpoint has %d bytes; want about 30 seconds' worth of ids", size)
		}
	})
}

// forgetful is a target that detects duplicates for an hour.
type forgetful struct{ nodes.Sink }

func (forgetful) Remembers() (int, time.Duration) { return 0, time.Hour }

func TestSendInDoubtIsNotRepeatedOnceTheTargetMayHaveForgottenIt(t *testing.T) {
	for name, c := range map[string]struct {
		crash  bool
		away   time.Duration
		paused bool
	}{"long after a crash": {true, 2 * time.Hour, true}, "soon after a crash": {true, time.Minute, false}, "long after a stop": {false, 2 * time.Hour, false}} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				run := func() {
					sink := r.sinkNode("sink", "a")
					open := sink.Sink.Open
					sink.Sink.Open = func(ctx context.Context, link nodes.Link) (nodes.Sink, error) {
						opened, err := open(ctx, link)
						return forgetful{opened}, err
					}
					plan := r.plan(sink)
					plan.Delivery = flows.ExactlyOnce
					r.run(plan)
				}
				run()
				r.publish(1)
				r.pass(5 * time.Hour)
				if c.crash {
					r.crash()
				}
				r.restart()
				r.pass(c.away)
				r.publish(1)
				run()
				r.pass(time.Minute)
				if c.paused {
					r.want("a", span(1, 1, ""))
					r.wantState(engine.Paused, "knows a repeat only for 1h")
					if err := r.Resume(context.Background(), "test", 0); err != nil {
						t.Fatal(err)
					}
					r.pass(time.Second)
				}
				r.want("a", span(1, 2, ""))
				r.pass(5 * time.Hour)
				r.publish(1)
				r.pass(time.Second)
				r.want("a", span(1, 3, ""))
			})
		})
	}
}
