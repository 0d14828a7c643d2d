package engine_test

import (
	"context"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"flowbridge/flows"
	"flowbridge/internal/message"
	"flowbridge/nodes"
)

// fanOut plans a source that feeds each of the paths, such as "a b|c s". Each word is the id of a step that adds its first letter
// to the body, and `x` fails. A capital is a step with a counted id. `s` and `t` are sinks on one queue, and `o` on another.
func (r *rig) fanOut(paths string) *flows.Flow {
	made := map[string]*flows.Node{
		"source": {To: [][]*flows.Node{nil}}, "x": failing("x", func(int) bool { return true }),
		"s": r.sinkNode("s", "a"), "t": r.sinkNode("t", "a"), "o": r.sinkNode("o", "other"),
	}
	counted := 0
	for path := range strings.SplitSeq(paths, "|") {
		from := made["source"]
		for word := range strings.FieldsSeq(path) {
			if made[word] == nil {
				made[word] = marking(word, word[:1])
				if made[word].Settings = []byte(word[:1]); word != strings.ToLower(word) {
					counted++
					made[word].ID, made[word].Counted = "map-"+strconv.Itoa(counted), true
				}
			}
			if !slices.Contains(from.To[0], made[word]) {
				from.To[0] = append(from.To[0], made[word])
			}
			from = made[word]
		}
	}
	return r.plan(made["source"].To[0]...)
}

func TestReplayAfterAFanOutIsEditedLeavesOutOnlyWhatWasDelivered(t *testing.T) {
	for name, c := range map[string]struct{ before, after, sent string }{
		"the failed path is mended":      {"a s|b x s", "a s|b s", "1b"},
		"the failed path is removed":     {"a s|b x s", "a s", ""},
		"the failed sink is removed":     {"s|x t", "s", ""},
		"the delivered path is removed":  {"a s|b x s", "b s", "1b"},
		"the direct path is removed":     {"s|b x s", "b s", "1b"},
		"the direct path comes last":     {"b x s|s", "b s|s", "1b"},
		"a path is added in front":       {"a s|b x s", "c s|a s|b s", "1c 1b"},
		"a step is put at a path's head": {"a s|b x s", "n a s|b s", "1b"},
		"a fan-out is put above":         {"a s|b x s", "o|n a s|n b s", "1nb"},
		"counted ids shift":              {"A s|B x s", "C s|A s|B s", "1C 1B"},
		"counted ids swap":               {"A s|B x s", "B s|A s", "1B"},
		"a counted id passes on":         {"A s|B x s", "B s", "1B"},
		"the only path is replaced":      {"a s|x o", "b s|o", ""},
		// Nothing tells which of the copies was the one delivered.
		"counted steps that are alike swap": {"A1 c s|A2 d x s", "A2 d s|A1 c s", "1Ad 1Ac"},
		"the only path gets a second":       {"a s|x o", "b s|a s|o", "1b 1a"},
		"the delivered path is forked":      {"a s|b x s", "a c s|a s|b s", "1ac 1a 1b"},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.run(r.fanOut(c.before))
				r.publish(1)
				r.pass(time.Second)
				first := r.got("a")
				r.run(r.fanOut(c.after))
				r.pass(time.Second)
				if failures, err := r.Replay(context.Background(), "test", r.letters()); err != nil || len(first) != 1 || failures[0] != nil {
					t.Fatal(first, failures, err)
				}
				r.want("a", first, strings.Fields(c.sent))
			})
		})
	}
}

func TestReloadDoesNotTakeACopyInFlightForAnother(t *testing.T) {
	inRig(t, func(r *rig) {
		r.set("a", func(t *target) { t.delay = 10 * time.Second })
		r.run(r.plan(marking("a", "a", r.sinkNode("s", "a")), gate("wait", slowGate{time.Hour}, r.sinkNode("t", "a"))))
		r.publish(1)
		r.pass(time.Second)
		r.run(r.plan(marking("b", "b", r.sinkNode("s", "a"))))
		r.pass(time.Minute)
		r.want("a", []string{"1a", "1b"})
	})
}

func TestExactlyOnceTellsCopiesApartAfterCountedIDsShift(t *testing.T) {
	inRig(t, func(r *rig) {
		artemis := cache{size: 4000, ids: new([]string), taken: new(int)}
		r.set("other", func(t *target) { t.down = true })
		r.publish(1)
		// The second run has one new copy, and the third has none.
		for i, paths := range []string{"A s|B x s|o", "B s|o|A x s", "C o|B s|A s"} {
			plan := r.fanOut(paths)
			plan.Delivery = flows.ExactlyOnce
			artemis.behind(plan.Node("s"))
			r.run(plan)
			r.pass(10 * time.Second)
			r.crash()
			r.restart()
			if want := min(i+1, 2); *artemis.taken != want {
				t.Fatalf("after %q the target has taken %d, want %d", paths, *artemis.taken, want)
			}
		}
	})
}

func TestReplayDoesNotTakeAnotherRoutesCopyForTheOneDelivered(t *testing.T) {
	inRig(t, func(r *rig) {
		r.run(r.fanOut("a s|b x s"))
		r.publish(1)
		r.pass(time.Second)
		sink := r.sinkNode("s", "a")
		route := step("route", func(m *message.Message) (nodes.Result, error) { return nodes.Result{Message: m, Route: 1}, nil })
		route.To = [][]*flows.Node{{marking("a", "a", sink)}, {marking("b", "b", sink)}}
		r.run(r.plan(route))
		r.pass(time.Second)
		if failures, err := r.Replay(context.Background(), "test", r.letters()); err != nil || failures[0] != nil {
			t.Fatal(failures, err)
		}
		r.want("a", []string{"1a", "1b"})
	})
}

// Each diamond doubles the paths, though a filter lets a message take only one.
func TestReplayThroughManyDiamondsTakesLittleMemory(t *testing.T) {
	inRig(t, func(r *rig) {
		run := func(paths string) {
			next := r.fanOut(paths).Node("source").To[0]
			for i := range 16 {
				none := step("none"+strconv.Itoa(i), func(*message.Message) (nodes.Result, error) { return nodes.Result{}, nil }, next...)
				next = []*flows.Node{marking("top"+strconv.Itoa(i), "", none, marking("all"+strconv.Itoa(i), "", next...))}
			}
			r.run(r.plan(next...))
			r.pass(time.Second)
		}
		r.publish(1)
		run("a s|b x s")
		run("b s|n a s")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if failures, err := r.Replay(context.Background(), "test", r.letters()); err != nil || failures[0] != nil {
			t.Fatal(failures, err)
		}
		runtime.ReadMemStats(&after)
		r.want("a", []string{"1a", "1b"})
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > 16 {
			t.Errorf("the replay allocated %d MiB", used)
		}
	})
}
