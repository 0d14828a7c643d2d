package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"flowbridge/engine"
	"flowbridge/internal/testbridge"
	"flowbridge/internal/testbroker"
)

var (
	full = flag.Bool("full", false, "run at full size")
	seed = flag.Uint64("seed", 1, "decides the order of the faults, and where each strikes")
)

const (
	atLeastOnce = "at-least-once"
	exactlyOnce = "exactly-once"
	// These are the defaults of in_flight.
	window, windowMiB = 1000, 32
)

// sized picks between the short form's value and the full one's.
func sized[T any](short, whole T) T {
	if *full {
		return whole
	}
	return short
}

// A run is one flowbridge that moves count messages along each of its routes.
type run struct {
	t        *testing.T
	random   *rand.Rand
	bridge   *testbridge.Bridge
	routes   []*route
	delivery string
	count    int
	// badEvery, if set, has the flows dead-letter each multiple of it.
	badEvery int
	// Raising one of these changes the flows' steps, or replaces their sources and sinks.
	stepEdits, endpointEdits int
}

// A route is one flow, with a proxy before each of its brokers.
type route struct {
	name     string
	from, to queue
	in, out  *testbroker.Proxy
	wire     *wire
	// mayRepeat is how many repeats at-least-once allows for the faults so far.
	mayRepeat int
}

func newRun(t *testing.T, delivery string, count int) *run {
	return &run{t: t, random: rand.New(rand.NewPCG(*seed, 0)), bridge: testbridge.New(t), delivery: delivery, count: count}
}

func (r *run) addRoute(from, to server) {
	t := r.t
	route := &route{
		name: fmt.Sprintf("%s-to-%s", from.Kind, to.Kind), from: from.newQueue(t), to: to.newQueue(t), wire: newWire(),
		in: testbroker.NewProxy(t, from.Addr(from.protocol)), out: testbroker.NewProxy(t, to.Addr(to.protocol)),
	}
	route.out.Tap(route.wire.newTap)
	t.Cleanup(func() {
		route.out.Refuse()
		route.wire.disown()
	})
	route.from.fill(t, r.count)
	r.routes = append(r.routes, route)
}

const flowFile = `
connections:
  from: %s
  to: %s
delivery: %s
in_flight: {bytes: %dMiB}
nodes:
  - source: {connection: from, %s}
%s
  - sink: {connection: to, queue: %s}
`

func (r *run) saveFlows() {
	steps := fmt.Sprintf("  - map: {properties: {edit: %d}}", r.stepEdits)
	if r.badEvery > 0 {
		steps += fmt.Sprintf("\n  - validate: {schema: {properties: {n: {not: {multipleOf: %d}}}}}", r.badEvery)
	}
	for _, route := range r.routes {
		r.bridge.Save(route.name+".yaml", flowFile, route.from.connection(r.t, route.in.Addr()), route.to.connection(r.t, route.out.Addr()),
			r.delivery, windowMiB+r.endpointEdits, route.from.source(r.delivery), steps, route.to.name)
	}
}

// suffer moves all the messages, and shares them out evenly among the faults.
func (r *run) suffer(faults []fault) {
	r.t.Helper()
	r.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	r.saveFlows()
	r.bridge.Start()
	began, made := time.Now(), map[string]int{}
	for i, f := range faults {
		at := r.awaitMoment(len(faults) - i)
		if *full {
			r.t.Logf("%6.1fs, message %d: %s", time.Since(began).Seconds(), at, f.name)
		}
		f.strike(r)
		made[f.name]++
	}
	r.t.Logf("seed %d, %d faults: %v", *seed, len(faults), made)
	for _, route := range r.routes {
		route.wire.allow(r.count)
	}
	for _, route := range r.routes {
		r.awaitNumber(route, r.count)
		r.bridge.Await(route.name, "to finish", func(s engine.FlowStatus) bool { return s.State == engine.Running && s.InFlight == 0 })
	}
	r.bridge.Stop()
}

// awaitMoment waits until every route has moved its last share, gives each the next, and returns
// as a message from the first half of that passes.
func (r *run) awaitMoment(faultsLeft int) (number int) {
	r.t.Helper()
	for _, route := range r.routes {
		r.awaitNumber(route, route.wire.currentLimit()+1)
	}
	watched, part := r.anyRoute(), r.random.Float64()/2
	for _, route := range r.routes {
		// Two windows are kept back, as the last fault too needs messages that the source has yet to send.
		share := (r.count - 2*window - route.wire.currentLimit()) / faultsLeft
		if share <= 0 {
			r.t.Fatalf("%s has run out of messages with %d faults to go", route.name, faultsLeft)
		}
		if highest := route.wire.allow(share); route == watched {
			number = highest + 1 + int(part*float64(share))
		}
	}
	r.awaitNumber(watched, number)
	// Without this, no fault would fall between a batch's last message and its acknowledgement.
	time.Sleep(time.Duration(r.random.Int64N(int64(30 * time.Millisecond))))
	return number
}

func (r *run) awaitNumber(route *route, number int) {
	r.t.Helper()
	if !route.wire.await(number) {
		r.t.Fatalf("%s never sent message %d\n%+v\n%s", route.name, number, r.bridge.Status(), r.bridge.Log())
	}
}

func (r *run) anyRoute() *route { return r.routes[r.random.IntN(len(r.routes))] }
