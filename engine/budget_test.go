package engine_test

import (
	"fmt"
	"testing"
	"time"

	"flowbridge/flows"
	"flowbridge/internal/message"
)

func TestStalledFlowsShareABudgetAndStarveNobody(t *testing.T) {
	const stalled, size = 100, 1 << 20
	body := make([]byte, size)
	inRig(t, func(r *rig) {
		healthy := r.plan(r.sinkNode("sink", "a"))
		plans, worlds := []*flows.Flow{healthy}, []*world{}
		for i := range stalled + 2 {
			w := newWorld()
			w.make = func(int) *message.Message { return &message.Message{Body: body} }
			w.target("a").delay = 2 * time.Second
			w.target("a").poison = func(int) bool { return true }
			w.publish(100)
			plan := w.plan(w.sinkNode("sink", "a"))
			plan.Name, plan.Window = fmt.Sprint(i), 1000
			plans, worlds = append(plans, plan), append(worlds, w)
		}
		plans[stalled+1].WindowBytes = 40 * size
		plans[stalled+2].Nodes[0].Source.Overflows = true
		r.Apply(plans)
		r.pass(time.Second)

		for i, w := range worlds {
			want := map[int]int{stalled: 40, stalled + 1: 32}[i]
			if want == 0 {
				want = 512 / (stalled + 1)
			}
			w.do(func() {
				if s := w.consumers[0]; len(s.unacked) > want+1 || len(s.unacked) < want || s.link.WindowBytes/size != want {
					t.Errorf("flow %d holds %d MiB, and may read %d bytes ahead; want %d MiB", i, len(s.unacked), s.link.WindowBytes, want)
				}
			})
		}
		r.publish(100)
		r.pass(time.Millisecond)
		r.want("a", span(1, 100, ""))
	})
}
