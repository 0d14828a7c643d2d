package engine_test

import (
	"context"
	"testing"
	"time"

	"flowbridge/flows"
	"flowbridge/nodes"
)

// threeAtATime is a target that a larger transaction would block for ever.
type threeAtATime struct {
	nodes.Sink
	nodes.Checkpointer
}

func (threeAtATime) Fits(batch []nodes.Delivery) int { return min(len(batch), 3) }

func (s threeAtATime) Commit(ctx context.Context, batch []nodes.Delivery, queue string, checkpoint []byte) error {
	if len(batch) > 3 {
		<-ctx.Done()
		return ctx.Err()
	}
	return s.Checkpointer.Commit(ctx, batch, queue, checkpoint)
}

func TestACheckpointsBatchIsCutToWhatItsTargetTakes(t *testing.T) {
	inRig(t, func(r *rig) {
		sink := r.sinkNode("sink", "a")
		wrapSink(sink.Sink, func(s nodes.Sink) nodes.Sink { return threeAtATime{s, s.(nodes.Checkpointer)} })
		plan := r.plan(sink)
		plan.Delivery = flows.ExactlyOnce
		r.publish(50)
		r.run(plan)
		r.pass(10 * time.Second)
		r.want("a", span(1, 50, ""))
	})
}
