package generate_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/store"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/discard"
	"flowbridge/nodes/generate"
)

func TestOnlyAnEditOfTheSourceStartsItAgain(t *testing.T) {
	data, err := store.Open(t.TempDir(), store.Options{})
	testbroker.Must(t, err)
	defer data.Close()
	running := engine.New(engine.Options{Store: data})
	defer running.Stop()
	loader := flows.NewLoader(flows.Options{Kinds: nodes.Kinds{Connectors: []nodes.Connector{generate.Connector, discard.Connector}}})
	path := filepath.Join(t.TempDir(), "timer.yaml")

	for reloads, c := range []struct{ inFlight, count, delivered int64 }{{10, 3, 3}, {20, 3, 3}, {20, 2, 5}} {
		text := fmt.Appendf(nil, "in_flight: {messages: %d}\nnodes: [{source: {generate: {count: %d}}}, {sink: discard}]", c.inFlight, c.count)
		running.Apply(loader.LoadText(path, text).Flows)
		var status engine.FlowStatus
		testbroker.Eventually(t, "the source to end", func() bool {
			status, _ = running.FlowStatus("timer")
			return status.Reloads == int64(reloads) && status.State == engine.Ended
		})
		if got := status.Nodes[1].Out; got != c.delivered {
			t.Fatalf("after %d reloads, %d messages were delivered, not %d", reloads, got, c.delivered)
		}
	}
}
