package engine

import (
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"flowbridge/flows"
	"flowbridge/internal/expression"
)

// A flow is one running flow. Only its goroutine touches the fields below done.
type flow struct {
	engine *Engine
	name   string
	log    *slog.Logger
	events chan func()
	ended  atomic.Bool
	paused atomic.Bool
	done   chan struct{}

	*graph
	walker walker
	// crew holds the walkers that share a large batch, and walking is that batch.
	crew    []*walker
	walking []*original
	inlets  []*inlet
	outlets []*outlet
	// closing holds outlets that a reload replaced, until they have closed.
	closing []*outlet
	keeper  keeper
	change  *change
	horizon horizon
	share   share

	// backlog holds messages that have yet to walk the graph, oldest first.
	backlog []*original
	// replays is a backlog that a pause does not hold up.
	replays  []*original
	sequence uint64
	inFlight int
	parcels  int
	// parts counts the ids that splits have used up at a target that remembers only so many.
	parts int

	// pause is the reason, if the flow is paused, and allowance is how many
	// messages may pass all the same.
	pause     string
	allowance int
	halt      halt

	// now is the time of the current turn, and alarm when the next is due.
	now, alarm time.Time
	loadedAt   time.Time
	totals     Totals
	taps       []*tap
	failureLog rate.Sometimes
}

func startFlow(e *Engine, plan *flows.Flow, former *flow) *flow {
	f := &flow{
		engine:     e,
		name:       plan.Name,
		log:        e.options.Log.With("flow", plan.Name),
		events:     make(chan func(), 128),
		done:       make(chan struct{}),
		graph:      &graph{plan: &flows.Flow{}},
		now:        time.Now(),
		failureLog: rate.Sometimes{First: 10, Interval: 5 * time.Second},
	}
	f.walker.run = f.newRun()
	f.keeper = keeper{flow: f, former: former, trouble: newTrouble(f.log.With("node", "store"))}
	if shared := e.options.Shared; shared != nil {
		f.share.hold = shared.NewHold()
	}
	f.observeVisits()
	f.swap(plan)
	go f.loop()
	return f
}

func (f *flow) newRun() expression.Run {
	options := &f.engine.options
	return expression.Run{Now: options.Now, NewID: options.NewID, Log: f.log}
}

func (f *flow) loop() {
	defer close(f.done)
	timer := time.NewTimer(time.Hour)
	timer.Stop()
	var armed time.Time
	for {
		f.alarm = time.Time{}
		if stopped := f.advance(); stopped {
			timer.Stop()
			f.share.spent.Release()
			f.share.hold.Release()
			return
		}
		// A timer that fires early only costs a turn, so it is never pushed back.
		if !f.alarm.IsZero() && (armed.IsZero() || f.alarm.Before(armed)) {
			armed = f.alarm
			timer.Reset(time.Until(armed))
		}
		select {
		case event := <-f.events:
			f.now = time.Now()
			event()
		case <-timer.C:
			f.now, armed = time.Now(), time.Time{}
		}
		for range len(f.events) {
			(<-f.events)()
		}
	}
}

// advance starts whatever can be started. Events only record what happened, so
// every decision is made here, from the whole of the flow's state.
func (f *flow) advance() (stopped bool) {
	f.advanceShare()
	f.advanceChange()
	if f.batched && len(f.backlog) > 0 {
		f.advancePorts() // so that reading and writing go on during the walk
	}
	f.admit()
	f.advancePorts()
	f.keeper.advance()
	f.paused.Store(f.holding())

	ended := f.inFlight == 0 && f.change == nil && !slices.ContainsFunc(f.inlets, (*inlet).unfinished)
	if f.ended.Swap(ended) != ended {
		f.engine.checkEnded()
	}
	return f.hasStopped()
}

func (f *flow) advancePorts() {
	f.closing = slices.DeleteFunc(f.closing, (*outlet).gone)
	for _, out := range f.outlets {
		out.advance()
	}
	f.inlets = slices.DeleteFunc(f.inlets, (*inlet).gone)
	for _, in := range f.inlets {
		in.advance()
	}
}

// due tells whether a time has come, and if not, has another turn taken then.
func (f *flow) due(at time.Time) bool {
	if !f.now.Before(at) {
		return true
	}
	if f.alarm.IsZero() || at.Before(f.alarm) {
		f.alarm = at
	}
	return false
}

// again asks for another turn at once.
func (f *flow) again() { f.alarm = f.now }

// post hands an event to the flow's goroutine, which never waits for anything else.
func (f *flow) post(event func()) {
	select {
	case f.events <- event:
	case <-f.done:
	}
}

// call is post that waits. It returns false if the flow has stopped.
func (f *flow) call(event func()) bool {
	ran := make(chan struct{})
	f.post(func() {
		event()
		close(ran)
	})
	select {
	case <-ran:
		return true
	case <-f.done:
		return isClosed(ran)
	}
}

func (f *flow) isDone() bool { return isClosed(f.done) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// A lane runs calls that may block, in order, on a goroutine that lasts.
type lane chan func()

func newLane(depth int) lane {
	l := make(lane, depth)
	go func() {
		for job := range l {
			job()
		}
	}()
	return l
}
