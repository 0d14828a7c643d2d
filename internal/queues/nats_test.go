package queues

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"flowbridge/internal/testbroker"
)

func TestANATSQueueIsNotTakenForEmptyWhileItsConsumerWaits(t *testing.T) {
	b, name := testbroker.Shared(t, testbroker.NATSServer), testbroker.Name(t)
	js, c := b.NATS(t), connect(t, b, testbroker.NATS)
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Retention: jetstream.WorkQueuePolicy})
	testbroker.Must(t, err)
	for n := range 10 {
		_, err := js.Publish(t.Context(), name, fmt.Appendf(nil, `{"n":%d}`, n))
		testbroker.Must(t, err)
	}
	// What the first passes over stays unacknowledged, so the second must wait out the ack wait.
	for _, where := range []string{"body.n < 4", "body.n > 3"} {
		testbroker.Must(t, choose(t, c, name, Choice{Where: where}).Delete(t.Context(), newTracker()))
	}
	info, err := stream.Info(t.Context())
	if testbroker.Must(t, err); info.State.Msgs != 0 {
		t.Errorf("%d messages are left", info.State.Msgs)
	}
}
