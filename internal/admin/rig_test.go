package admin

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/job"
	"flowbridge/internal/store"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/amqp"
	"flowbridge/nodes/discard"
	"flowbridge/nodes/local"
	"flowbridge/nodes/mapping"
	"flowbridge/nodes/stdio"
	"flowbridge/nodes/throttle"
)

// A rig is an engine with its server, and a client of that.
type rig struct {
	testing.TB
	data    string
	service *Service
	server  *Server
	client  *Client
}

func newRig(t testing.TB, file string) *rig { return newRigIn(t, t.TempDir(), file) }

func newRigIn(t testing.TB, folder, file string) *rig {
	r := &rig{TB: t, data: folder}
	data, err := store.Open(r.data, store.Options{})
	testbroker.Must(t, err)
	e := engine.New(engine.Options{Store: data})
	r.service = NewService(e, data, nodes.Kinds{
		Steps:      []nodes.StepKind{mapping.Kind, throttle.Kind},
		Connectors: []nodes.Connector{local.Connector(data), amqp.Connector, stdio.Stdin(strings.NewReader("")), discard.Connector},
	})
	r.server, err = Listen(r.service, ServerOptions{Data: r.data, Address: "127.0.0.1:0"})
	testbroker.Must(t, err)
	testbroker.Must(t, r.server.Serve())
	r.client, err = Connect(r.data, "", "")
	testbroker.Must(t, err)
	t.Cleanup(func() {
		_ = r.client.Close()
		r.server.Close()
		e.Stop()
		_ = data.Close()
	})
	r.save(file)
	return r
}

func (r *rig) save(file string) {
	r.Helper()
	loaded := flows.NewLoader(flows.Options{Kinds: r.service.kinds}).LoadText("orders.yaml", []byte(file))
	if len(loaded.Problems) > 0 {
		r.Fatal(loaded.Problems)
	}
	before, _ := r.service.engine.FlowStatus("orders")
	r.service.engine.Apply(loaded.Flows)
	r.service.Loaded(loaded)
	r.await("the save is applied", func(f Flow) bool { return f.LoadedAt != before.LoadedAt })
}

func (r *rig) await(what string, holds func(Flow) bool) {
	r.Helper()
	testbroker.Eventually(r, what, func() bool {
		detail, err := ShowFlow.Do(r.Context(), r.client, FlowRequest{"orders"})
		testbroker.Must(r, err)
		return holds(detail.Flow)
	})
}

// finish runs a job, and gives its last counts.
func finish[Request any](r *rig, route Job[Request], request Request) (counts job.Counts) {
	r.Helper()
	if err := route.Do(r.Context(), r.client, request, func(p job.Progress) { counts = p.Counts }); err != nil {
		r.Error(err)
	}
	return counts
}

// send puts numbered messages, whose qty is text, on the queue `in`.
func (r *rig) send(count int) {
	request := SendRequest{Destination: Destination{Connection: "local", Queue: "in"}}
	for n := range count {
		request.Messages = append(request.Messages, fmt.Appendf(nil, `{"properties":{"n":%d},"body":{"qty":"%d"}}`, n, n))
	}
	finish(r, SendToQueue, request)
}

func (r *rig) hasEachOnce(queue string, count int) {
	r.Helper()
	seen, total := map[int]bool{}, 0
	request := BrowseRequest{QueueRequest: QueueRequest{Connection: "local", Queue: queue}}
	testbroker.Must(r, BrowseQueue.Do(r.Context(), r.client, request, func(found Found[Queued]) {
		if found.Item != nil {
			var m struct{ Properties struct{ N int } }
			testbroker.Must(r, json.Unmarshal(found.Item.Message, &m))
			seen[m.Properties.N], total = true, total+1
		}
	}))
	if total != count || len(seen) != count {
		r.Errorf("%s has %d messages, %d of them different; want %d", queue, total, len(seen), count)
	}
}

const broken = `
nodes:
  - source: {connection: local, queue: in}
    to: [copy, convert]
  - id: copy
    sink: {connection: local, queue: copies}
  - id: convert
    map: {body: {total: body.qty * 2}}
  - id: out
    sink: {connection: local, queue: out}
`

var mended = strings.Replace(broken, "body.qty", "int(body.qty)", 1)

// withDeadLetters has messages fail, and then mends their flow.
func withDeadLetters(t *testing.T, count int) *rig {
	r := newRig(t, broken)
	r.send(count)
	r.await("all have failed", func(f Flow) bool { return f.DeadLetters == count && f.InFlight == 0 })
	r.save(mended)
	return r
}
