package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"flowbridge/flows"
	"flowbridge/internal/store"
)

// slowAfter is how long a confirmation may take before the status mentions it.
const slowAfter = 10 * time.Second

// A State sums up a flow or one of its sources, gates or sinks.
type State string

// The states. Waiting means an outage; Idle, a source that the flow has no use for now;
// Standby, a flow that must have one consumer and runs on another instance.
const (
	Starting State = "starting"
	Running  State = "running"
	Waiting  State = "waiting"
	Paused   State = "paused"
	Draining State = "draining"
	Idle     State = "idle"
	Standby  State = "standby"
	Ended    State = "ended"
)

// FlowStatus is a flow at one moment.
type FlowStatus struct {
	Name     string          `json:"name"`
	File     string          `json:"file"`
	State    State           `json:"state"`
	Reason   string          `json:"reason,omitempty"`
	Delivery flows.Guarantee `json:"delivery"`
	LoadedAt time.Time       `json:"loaded_at"`
	InFlight int             `json:"in_flight"`
	Totals
	Nodes []NodeStatus `json:"nodes"`
}

// Totals count from the flow's start, across reloads.
type Totals struct {
	DeadLettered int64   `json:"dead_lettered"`
	Parked       int64   `json:"parked"`
	Reloads      int64   `json:"reloads"`
	Latency      Latency `json:"latency"`
}

// LatencyBounds are the upper bounds of the buckets of a Latency.
var LatencyBounds = [...]time.Duration{
	time.Millisecond, 5 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond,
	500 * time.Millisecond, 2500 * time.Millisecond, 10 * time.Second, time.Minute,
}

// Latency is a histogram of the time from a message's arrival to its end. The
// last bucket has no bound.
type Latency struct {
	Buckets [len(LatencyBounds) + 1]int64 `json:"buckets"`
	Seconds float64                       `json:"seconds"`
}

func (l *Latency) add(took time.Duration) {
	bucket := 0
	for bucket < len(LatencyBounds) && took > LatencyBounds[bucket] {
		bucket++
	}
	l.Buckets[bucket]++
	l.Seconds += took.Seconds()
}

// Counts are of messages. Out is those passed on or, at a sink, confirmed.
type Counts struct {
	In      int64 `json:"in"`
	Out     int64 `json:"out"`
	Dropped int64 `json:"dropped"`
	Failed  int64 `json:"failed"`
	Retried int64 `json:"retried"`
}

// NodeStatus is a node at one moment. A step has no State.
type NodeStatus struct {
	ID         string `json:"id"`
	Kind       string `json:"kind"`
	Endpoint   string `json:"endpoint,omitempty"`
	Connection string `json:"connection,omitempty"`
	State      State  `json:"state,omitempty"`
	Reason     string `json:"reason,omitempty"`
	Counts
	// Routed splits Out by route.
	Routed     []int64 `json:"routed,omitempty"`
	Waiting    int     `json:"waiting"`
	Reconnects int64   `json:"reconnects"`
	LastError  string  `json:"last_error,omitempty"`
	// CannotRedeliver marks a source whose messages a crash would lose.
	CannotRedeliver bool `json:"cannot_redeliver,omitempty"`
	// Notices counts what the connector wants the operator to know.
	Notices map[string]int64 `json:"notices,omitempty"`
}

// Status reports on every flow, by name.
func (e *Engine) Status() []FlowStatus {
	all := []FlowStatus{}
	for _, f := range e.flows() {
		f.call(func() { all = append(all, f.status()) })
	}
	return all
}

// FlowStatus reports on one flow.
func (e *Engine) FlowStatus(name string) (status FlowStatus, err error) {
	err = e.inFlow(name, func(f *flow) { status = f.status() })
	return status, err
}

func (f *flow) status() FlowStatus {
	s := FlowStatus{
		Name: f.name, File: f.plan.File, Delivery: f.plan.Delivery, LoadedAt: f.loadedAt,
		InFlight: f.inFlight, Totals: f.totals,
	}
	for _, n := range f.nodes {
		s.Nodes = append(s.Nodes, f.nodeStatus(n))
	}
	s.State, s.Reason = f.state(s.Nodes)
	return s
}

func (f *flow) state(all []NodeStatus) (State, string) {
	first := func(state State) *NodeStatus {
		if i := slices.IndexFunc(all, func(n NodeStatus) bool { return n.State == state }); i >= 0 {
			return &all[i]
		}
		return nil
	}
	switch down := first(Waiting); {
	case f.stopping():
		return Draining, "stopping"
	case f.change != nil:
		return Draining, "reloading once the messages in flight are confirmed"
	case f.pause != "" && f.allowance > 0:
		return Paused, fmt.Sprintf("%s (letting %d more through)", f.pause, f.allowance)
	case f.pause != "":
		return Paused, f.pause
	case f.keeper.problem != nil && errors.Is(f.keeper.problem, store.ErrFull):
		return Paused, f.keeper.problem.Error() + "; the flow goes on once dead letters are replayed or deleted"
	case f.keeper.problem != nil:
		return Waiting, f.keeper.problem.Error()
	case f.yielding():
		return Waiting, store.ErrLapsed.Error()
	case f.onStandby():
		return Standby, f.standbyReason()
	case down != nil:
		return Waiting, down.Endpoint + ": " + down.Reason
	case f.ended.Load():
		return Ended, "every source has ended"
	case first(Starting) != nil:
		return Starting, "connecting to " + first(Starting).Endpoint
	}
	return Running, ""
}

func (f *flow) nodeStatus(n *node) NodeStatus {
	s := NodeStatus{ID: n.ID, Kind: n.Kind, Counts: n.Counts, Routed: slices.Clone(n.routed), LastError: n.lastError}
	if n.Connection != nil {
		s.Connection = n.Connection.Name
	}
	switch out := n.outlet; {
	case n.Source != nil:
		s.Endpoint, s.CannotRedeliver = n.Source.Name, !n.Source.Redelivers && !n.Source.Answers
		if f.stopping() {
			break
		}
		in := f.inletOf(n)
		in.describe(&s)
		s.Waiting = in.held
		if in.exhausted {
			s.State, s.Reason = Ended, ""
		} else if in.session == nil && in.opened > 0 && !in.mayOpen() {
			s.State, s.Reason = Idle, "not consuming until messages can move again"
		}
	case out != nil:
		s.Endpoint, s.Waiting = n.sinkPlan().Name, out.waiting()
		out.describe(&s)
		if s.State == Running && n.Sink != nil && len(out.flights) > 0 {
			if age := f.now.Sub(out.flights[0].sentAt); age > slowAfter {
				s.State, s.Reason = Waiting, fmt.Sprintf("no confirmation for %s", age.Truncate(time.Second))
			}
		}
	}
	if n.Connection == nil { // a URL or a path, unlike a queue's name, may be a secret
		s.Endpoint = n.Conceal(s.Endpoint)
	}
	if s.State != "" && f.onStandby() && f.inFlight == 0 {
		s.State, s.Reason = Standby, ""
	}
	return s
}

func (p *port) describe(s *NodeStatus) {
	s.Reconnects, s.Notices = p.reconnects, maps.Clone(p.notices)
	switch {
	case p.problem != nil:
		s.State, s.Reason = Waiting, p.problem.Error()
	case p.blocked != "":
		s.State, s.Reason = Waiting, "blocked by the broker: "+p.blocked
	case p.ready():
		s.State = Running
	default:
		s.State = Starting
	}
}
