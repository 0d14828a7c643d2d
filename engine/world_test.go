package engine_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"flowbridge/engine"
	"flowbridge/internal/message"
	"flowbridge/internal/store"
	"flowbridge/nodes"
)

// A world is the brokers and the disk around an engine. It outlives a crash:
// whatever an engine of an earlier life tries, fails.
type world struct {
	mu      sync.Mutex
	changed chan struct{}
	life    int

	ready       []int
	taken       int
	returns     map[int]int
	consumers   []*fakeSource
	sourceDown  bool
	sourceOpens int
	make        func(id int) *message.Message
	onAck       func(id int)
	acked       map[int]int
	faults      []string

	targets map[string]*target

	dead      map[int64]*store.DeadLetter
	parked    map[int64]*store.Held
	pauses    map[string]string
	notes     map[string][]byte
	lastID    int64
	storeDown error
}

type target struct {
	got        []string
	down, full bool
	// mute takes messages and withholds their confirmations.
	mute    bool
	delay   time.Duration
	verdict func(id int, attempt int) error
	poison  func(id int) bool
	tries   map[string]int
	// ids, if set, holds the unique ids of what Send has taken, whose repeats it drops.
	ids   map[string]bool
	opens int
	// opensAlone counts the connections that were not to be shared.
	opensAlone int
	sinks      []*fakeSink

	checkpoints map[string][][]byte
	// loseReply makes the next commit succeed and report failure.
	loseReply bool
}

var errGone = errors.New("connection reset")

func newWorld() *world {
	return &world{
		changed: make(chan struct{}), returns: map[int]int{}, acked: map[int]int{}, targets: map[string]*target{},
		dead: map[int64]*store.DeadLetter{}, parked: map[int64]*store.Held{}, pauses: map[string]string{}, notes: map[string][]byte{},
		make: numbered,
	}
}

func numbered(id int) *message.Message {
	return &message.Message{Headers: message.Headers{MessageID: strconv.Itoa(id)}, Body: []byte(strconv.Itoa(id))}
}

func idOf(m *message.Message) int {
	id, _ := strconv.Atoi(m.Headers.MessageID)
	return id
}

// do changes the world and wakes whatever waits on it.
func (w *world) do(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	close(w.changed)
	w.changed = make(chan struct{})
}

// await calls done, under the lock, until it is true.
func (w *world) await(ctx context.Context, done func() bool) error {
	for {
		w.mu.Lock()
		finished, changed := done(), w.changed
		w.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *world) faultf(format string, args ...any) {
	w.faults = append(w.faults, fmt.Sprintf(format, args...))
}

func (w *world) publish(count int) {
	w.do(func() {
		for range count {
			w.taken++
			w.ready = append(w.ready, w.taken)
		}
	})
}

func (w *world) target(name string) *target {
	if w.targets[name] == nil {
		w.targets[name] = &target{tries: map[string]int{}, checkpoints: map[string][][]byte{}}
	}
	return w.targets[name]
}

func (w *world) got(name string) (got []string) {
	w.do(func() { got = slices.Clone(w.target(name).got) })
	return got
}

func (w *world) cutSource() {
	for _, s := range slices.Clone(w.consumers) {
		s.end()
		go s.link.Lost(errGone)
	}
}

func (t *target) cut() {
	for _, s := range slices.Clone(t.sinks) {
		s.end()
		go s.link.Lost(errGone)
	}
}

func (w *world) crash() {
	w.do(func() {
		w.life++
		w.cutSource()
		for _, t := range w.targets {
			t.cut()
		}
	})
}

type fakeSource struct {
	w       *world
	link    nodes.Link
	unacked []int
	inOrder bool
	closed  bool
}

func (w *world) source(inOrder bool) *nodes.SourcePlan {
	life := w.life
	open := func(_ context.Context, link nodes.Link) (source nodes.Source, err error) {
		w.do(func() {
			if w.sourceDown || life != w.life {
				err = nodes.Outage(errors.New("connection refused"))
				return
			}
			s := &fakeSource{w: w, link: link, inOrder: inOrder}
			w.consumers, source = append(w.consumers, s), s
			w.sourceOpens++
		})
		return source, err
	}
	return &nodes.SourcePlan{Name: "fake queue in", Open: open, Redelivers: true, AcksInOrder: inOrder}
}

func (s *fakeSource) Receive(ctx context.Context, batch []nodes.Received) (_ []nodes.Received, err error) {
	w := s.w
	waitErr := w.await(ctx, func() bool {
		if s.closed {
			err = errGone
		}
		for !s.closed && len(w.ready) > 0 && len(batch) < cap(batch) {
			id := w.ready[0]
			w.ready, s.unacked = w.ready[1:], append(s.unacked, id)
			batch = append(batch, nodes.Received{Message: w.make(id), Receipt: id})
		}
		return s.closed || len(batch) > 0
	})
	return batch, errors.Join(err, waitErr)
}

func (s *fakeSource) Ack(_ context.Context, acks []nodes.Ack) (err error) {
	s.w.do(func() {
		if s.closed {
			err = errGone
			return
		}
		for _, ack := range acks {
			id := ack.Receipt.(int)
			at := slices.Index(s.unacked, id)
			if at < 0 || (ack.Prefix || s.inOrder) && at > 0 {
				s.w.faultf("ack %+v does not fit the unacknowledged %v", ack, s.unacked)
				continue
			}
			s.unacked = slices.Delete(s.unacked, at, at+1)
			s.w.acked[id]++
			if s.w.onAck != nil {
				s.w.onAck(id)
			}
		}
	})
	return err
}

func (s *fakeSource) end() {
	for _, id := range s.unacked {
		s.w.returns[id]++
	}
	s.w.ready = append(s.w.ready, s.unacked...)
	slices.Sort(s.w.ready)
	s.closed, s.unacked = true, nil
	s.w.consumers = slices.DeleteFunc(s.w.consumers, func(other *fakeSource) bool { return other == s })
}

func (s *fakeSource) Close() error {
	s.w.do(s.end)
	return nil
}

type fakeSink struct {
	w      *world
	t      *target
	link   nodes.Link
	closed bool
	queue  string
	taken  [][]byte
}

func (w *world) sink(name string) *nodes.SinkPlan {
	life, t := w.life, w.target(name)
	open := func(_ context.Context, link nodes.Link) (sink nodes.Sink, err error) {
		w.do(func() {
			if life == w.life {
				t.opens++
			}
			if t.down || life != w.life {
				err = nodes.Outage(errors.New("connection refused"))
				return
			}
			if link.Alone {
				t.opensAlone++
			}
			s := &fakeSink{w: w, t: t, link: link}
			t.sinks, sink = append(t.sinks, s), s
		})
		return sink, err
	}
	return &nodes.SinkPlan{Name: "fake queue " + name, Open: open}
}

func (s *fakeSink) judge(d *nodes.Delivery) error {
	if s.t.full {
		return nodes.Outage(errors.New("the queue is full"))
	}
	s.t.tries[string(d.Message.Body)]++
	if s.t.verdict == nil {
		return nil
	}
	return s.t.verdict(idOf(d.Message), s.t.tries[string(d.Message.Body)])
}

// Send gives messages to the target only after its delay, so that acknowledging
// on the strength of Send alone is found out.
func (s *fakeSink) Send(_ context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	sent := time.Now()
	return func(ctx context.Context) (err error) {
		var delay time.Duration
		s.w.do(func() { delay = s.t.delay })
		time.Sleep(time.Until(sent.Add(delay)))
		verdicts := make([]error, 0, len(batch))
		s.w.do(func() {
			for i := range batch {
				if s.t.poison != nil && s.t.poison(idOf(batch[i].Message)) {
					s.end()
				}
				if s.closed {
					return
				}
				if id := batch[i].UniqueID; id != "" && s.t.ids[id] {
					verdicts = append(verdicts, nil)
				} else if verdicts = append(verdicts, s.judge(&batch[i])); verdicts[i] == nil {
					if s.t.ids != nil {
						s.t.ids[id] = true
					}
					s.t.got = append(s.t.got, string(batch[i].Message.Body))
				}
			}
		})
		waitErr := s.w.await(ctx, func() bool {
			if s.closed {
				err = errGone
			}
			return s.closed || !s.t.mute
		})
		if err = errors.Join(err, waitErr); err != nil {
			return err
		}
		for i, verdict := range verdicts {
			if verdict == nil {
				batch[i].Confirm()
			} else {
				batch[i].Fail(verdict)
			}
		}
		return nil
	}, nil
}

func (s *fakeSink) TakeCheckpoint(ctx context.Context, queue string) (checkpoint []byte, err error) {
	waitErr := s.w.await(ctx, func() bool {
		waiting := s.t.checkpoints[queue]
		if s.closed {
			err = errGone
		} else if len(waiting) > 0 {
			checkpoint, s.t.checkpoints[queue] = waiting[0], waiting[1:]
			s.queue, s.taken = queue, append(s.taken, checkpoint)
		}
		return s.closed || checkpoint != nil
	})
	return checkpoint, errors.Join(err, waitErr)
}

func (s *fakeSink) Commit(_ context.Context, batch []nodes.Delivery, queue string, checkpoint []byte) (err error) {
	var delay time.Duration
	s.w.do(func() { delay = s.t.delay })
	time.Sleep(delay)
	s.w.do(func() {
		if s.closed {
			err = errGone
			return
		}
		for i := range batch {
			if verdict := s.judge(&batch[i]); verdict != nil {
				batch[i].Fail(verdict)
				return
			}
		}
		for _, d := range batch {
			s.t.got = append(s.t.got, string(d.Message.Body))
		}
		s.taken, s.t.checkpoints[queue] = nil, append(s.t.checkpoints[queue], checkpoint)
		if s.t.loseReply {
			s.t.loseReply, err = false, errGone
		}
	})
	time.Sleep(delay)
	return err
}

func (s *fakeSink) end() {
	s.t.checkpoints[s.queue] = append(s.taken, s.t.checkpoints[s.queue]...)
	s.closed, s.taken = true, nil
	s.t.sinks = slices.DeleteFunc(s.t.sinks, func(other *fakeSink) bool { return other == s })
}

func (s *fakeSink) Close() error {
	s.w.do(s.end)
	return nil
}

type fakeStore struct {
	w    *world
	life int
}

func (w *world) start(options engine.Options) *engine.Engine {
	options.Store = fakeStore{w, w.life}
	return engine.New(options)
}

func (s fakeStore) use(do func(w *world)) (err error) {
	time.Sleep(time.Millisecond)
	s.w.do(func() {
		if err = s.w.storeDown; s.life != s.w.life {
			err = errGone
		}
		if err == nil {
			do(s.w)
		}
	})
	return err
}

func (s fakeStore) Commit(_ context.Context, changes store.Changes) error {
	return s.use(func(w *world) {
		for _, letter := range changes.Dead {
			stored := *letter
			if stored.ID == 0 {
				w.lastID++
				stored.ID = w.lastID
			}
			w.dead[stored.ID] = &stored
		}
		for _, held := range changes.Park {
			w.lastID++
			held.ID = w.lastID
			w.parked[held.ID] = held
		}
		for _, held := range changes.Progress {
			updated := *w.parked[held.ID]
			updated.Source, updated.Delivered = held.Source, held.Delivered
			w.parked[held.ID] = &updated
		}
		for _, id := range changes.Replayed {
			delete(w.dead, id)
		}
		for _, id := range changes.Unpark {
			delete(w.parked, id)
		}
	})
}

func inOrder[T any](records map[int64]T) (list []T) {
	for _, id := range slices.Sorted(maps.Keys(records)) {
		list = append(list, records[id])
	}
	return list
}

func (s fakeStore) Parked(context.Context, string) (parked []*store.Held, err error) {
	err = s.use(func(w *world) { parked = inOrder(w.parked) })
	return parked, err
}

func (s fakeStore) Pauses(context.Context) (pauses map[string]string, err error) {
	err = s.use(func(w *world) { pauses = maps.Clone(w.pauses) })
	return pauses, err
}

func (s fakeStore) SetPause(_ context.Context, flow, reason string) error {
	return s.use(func(w *world) { w.pauses[flow] = reason })
}

func (s fakeStore) Note(_ context.Context, key string) (note []byte, err error) {
	err = s.use(func(w *world) { note = w.notes[key] })
	return note, err
}

func (s fakeStore) SetNote(_ context.Context, key string, value []byte) error {
	return s.use(func(w *world) { w.notes[key] = value })
}
