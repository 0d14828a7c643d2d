// Package engine runs flows. It owns acknowledgement, ordering, retries,
// reconnecting, reloading and counting, so that connectors need not.
//
// Each flow is one goroutine that owns all of the flow's state. Whatever may
// block runs on a lane and posts its result back, a batch at a time. A message
// comes in through an inlet, walks the graph, leaves in parcels through outlets,
// and is acknowledged when its last parcel has ended.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"flowbridge/flows"
	"flowbridge/internal/store"
)

// Store is the part of the store that the engine needs.
type Store interface {
	Commit(context.Context, store.Changes) error
	Parked(ctx context.Context, flow string) ([]*store.Held, error)
	Pauses(context.Context) (map[string]string, error)
	SetPause(ctx context.Context, flow, reason string) error
	Note(ctx context.Context, key string) ([]byte, error)
	SetNote(ctx context.Context, key string, value []byte) error
}

// Options need only a Store.
type Options struct {
	Store Store
	// Shared is the Store again, if other instances use it too.
	Shared SharedStore
	// Instance tells this engine's sources from those of others that run the same
	// flows, and is the same after a restart. Without it, only exactly-once sources
	// wait for their earlier connections to end.
	Instance string
	// Crashed says that this instance's last run did not close its connections.
	Crashed bool
	Log     *slog.Logger
	// Stall is how long a message may stay unacknowledged before it is parked.
	Stall time.Duration
	// Drain is how long a reload or a stop waits for a sink's confirmations.
	Drain time.Duration
	// Now and NewID replace the clock and the ids that messages and expressions see.
	Now   func() time.Time
	NewID func() string
	// Observe is called on a flow's own goroutine for each message at each node.
	Observe func(Visit)
	// Trace may be nil.
	Trace Tracer
}

// ErrNoFlow is in the chain of an error about a flow that is not running.
var ErrNoFlow = errors.New("no such flow")

// An Engine runs a set of flows that may change.
type Engine struct {
	options      Options
	startedAt    time.Time
	deadLettered atomic.Int64
	budgetShare  atomic.Int64
	// sourcesEnded is signalled when a flow's last source has ended.
	sourcesEnded chan struct{}

	mu      sync.Mutex
	running map[string]*flow
	plans   map[string]*flows.Flow
	// leaving lets a flow that comes back wait for its former self.
	leaving map[string]*flow
	stopped bool
}

// New returns an engine with no flows.
func New(options Options) *Engine {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	options.Stall = cmp.Or(options.Stall, time.Minute)
	options.Drain = cmp.Or(options.Drain, 5*time.Second)
	return &Engine{
		options:      options,
		startedAt:    time.Now(),
		sourcesEnded: make(chan struct{}, 1),
		running:      map[string]*flow{},
		plans:        map[string]*flows.Flow{},
		leaving:      map[string]*flow{},
	}
}

// Apply makes plans the set of flows that run, touching only those that changed.
// It does not wait: each flow starts, reloads or stops by itself.
func (e *Engine) Apply(plans []*flows.Flow) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stopped {
		return
	}
	e.divideBudget(plans)
	wanted := make(map[string]*flows.Flow, len(plans))
	for _, plan := range plans {
		wanted[plan.Name] = plan
		f, exists := e.running[plan.Name]
		switch {
		case !exists:
			e.running[plan.Name] = startFlow(e, plan, e.leaving[plan.Name])
			delete(e.leaving, plan.Name)
		case plan.Fingerprint != e.plans[plan.Name].Fingerprint:
			f.post(func() { f.reload(plan) })
		}
	}
	maps.DeleteFunc(e.leaving, func(_ string, f *flow) bool { return f.isDone() })
	for name, f := range e.running {
		if wanted[name] == nil {
			f.post(func() { f.stop(true) })
			e.leaving[name] = f
			delete(e.running, name)
		}
	}
	e.plans = wanted
	e.checkEnded()
}

// Wait returns when there are flows, and every source has ended and every
// message with it, or else when the context does.
func (e *Engine) Wait(ctx context.Context) error {
	for {
		running := e.flows()
		if len(running) > 0 && !slices.ContainsFunc(running, func(f *flow) bool { return !f.ended.Load() }) {
			return nil
		}
		select {
		case <-e.sourcesEnded:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (e *Engine) checkEnded() {
	select {
	case e.sourcesEnded <- struct{}{}:
	default:
	}
}

// Stop drains every flow, within a deadline. What is unfinished by then goes back
// to its source or, if that cannot redeliver, is parked for the next start.
func (e *Engine) Stop() {
	e.mu.Lock()
	e.stopped = true
	all := slices.AppendSeq(slices.Collect(maps.Values(e.running)), maps.Values(e.leaving))
	e.mu.Unlock()
	for _, f := range all {
		f.post(func() { f.stop(false) })
	}
	for _, f := range all {
		<-f.done
	}
}

// DeadLettered counts the dead letters written since the engine started.
func (e *Engine) DeadLettered() int64 { return e.deadLettered.Load() }

// Plan returns the plan last applied under a name.
func (e *Engine) Plan(name string) (*flows.Flow, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if plan := e.plans[name]; plan != nil {
		return plan, nil
	}
	return nil, fmt.Errorf("%w: %q", ErrNoFlow, name)
}

// flows lists the running flows by name.
func (e *Engine) flows() []*flow {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.SortedFunc(maps.Values(e.running), func(a, b *flow) int { return cmp.Compare(a.name, b.name) })
}

// inFlow runs a function on a flow's goroutine, and waits for it.
func (e *Engine) inFlow(name string, do func(*flow)) error {
	e.mu.Lock()
	f := e.running[name]
	e.mu.Unlock()
	if f == nil || !f.call(func() { do(f) }) {
		return fmt.Errorf("%w: %q", ErrNoFlow, name)
	}
	return nil
}

func (e *Engine) now() time.Time {
	if e.options.Now != nil {
		return e.options.Now()
	}
	return time.Now()
}
