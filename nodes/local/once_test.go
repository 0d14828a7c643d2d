package local_test

import (
	"path/filepath"
	"testing"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/message"
	"flowbridge/internal/store"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/local"
	"flowbridge/nodes/nodetest"
)

func TestExactlyOnceKeepsMessagesThatShareAnID(t *testing.T) {
	data, err := store.Open(t.TempDir(), store.Options{})
	testbroker.Must(t, err)
	t.Cleanup(func() { _ = data.Close() })
	s := nodetest.Suite{Connector: local.Connector(data), Connection: `"local://"`}
	sent := []*message.Message{nodetest.Text("first"), nodetest.Text("second"), nodetest.Text("last")}
	sent[0].Headers.MessageID, sent[1].Headers.MessageID = "7", "7"
	nodetest.OpenSink(t, s.PlanSink(t, orders)).Confirmed(sent...)

	running := engine.New(engine.Options{Store: data})
	defer running.Stop()
	running.Apply(flows.NewLoader(flows.Options{Kinds: nodes.Kinds{Connectors: []nodes.Connector{s.Connector}}}).LoadText(
		filepath.Join(t.TempDir(), "once.yaml"),
		[]byte("delivery: exactly-once\nnodes: [{source: {connection: local, queue: orders}}, {sink: {connection: local, queue: out}}]"),
	).Flows)
	got := nodetest.OpenSource(t, s.PlanSource(t, "{connection: broker, queue: out}")).Consume(2)
	nodetest.SameBodies(t, got, sent[:2])
	if id := got[1].Headers.MessageID; id != "7" {
		t.Errorf("the message id became %q", id)
	}
}
