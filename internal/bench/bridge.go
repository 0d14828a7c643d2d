package main

import (
	"errors"
	"fmt"
	"time"

	"flowbridge/internal/testbroker"
)

const (
	pollInterval = 10 * time.Millisecond
	// stallLimit is how long a contender may go without moving a message.
	stallLimit = time.Minute
)

// A bridge is a backlog of persistent messages, for each contender in turn to move from one durable queue to another.
type bridge struct {
	title          string
	from, to       testbroker.Kind // the same broker, if they are alike
	size           int             // of each body
	messages, runs int
	quorum         bool
	roundTrip      time.Duration // of the link to the target
	// onJVM adds an untimed run for the brokers to warm up, and leaves the start of each run untimed.
	onJVM bool
	// The first of the field is what the others are compared with.
	field   []contender
	targets func(medians) []target
}

// A haul is the outcome of one run.
type haul struct {
	rate           float64 // messages a second
	cpu, brokerCPU float64 // microseconds for each message
	peak, private  float64 // MB
	late           float64 // the percentage of messages that came after a later one
}

func (h haul) String() string {
	return figure(h.rate) + " messages a second"
}

func (b bridge) measure(s settings) (_ section, err error) {
	s, b.field = s.or(b.messages, b.runs), s.entrants(b.field)
	if len(b.field) == 0 {
		return section{}, nil
	}
	j, err := newJob(s, b.from, b.to)
	if err != nil {
		return section{}, err
	}
	defer j.close()
	if b.roundTrip > 0 {
		j.target.link = testbroker.NewProxy(untilExit{}, j.target.broker.Addr(amqp091))
		j.target.link.Delay(b.roundTrip / 2)
	}
	lanes := map[string]*lane{}
	for i, c := range b.field {
		l, laneErr := newLane(*j, c, i)
		if laneErr != nil {
			return section{}, laneErr
		}
		defer func() { err = errors.Join(err, l.end(nil)) }()
		lanes[c.name] = l
	}
	run := func(c contender) (haul, error) { return b.run(lanes[c.name]) }
	if b.onJVM {
		if _, err := run(b.field[0]); err != nil {
			return section{}, fmt.Errorf("warming the brokers up with %s: %w", b.field[0].name, err)
		}
	}
	hauls, err := inTurns(s.runs, b.field, run)
	if err != nil {
		return section{}, err
	}
	return b.report(s, hauls), nil
}

func (b bridge) run(l *lane) (h haul, err error) {
	backlog := newTally(max(1, l.messages/max(1, l.contender.share)), b.size)
	if err = l.begin(backlog, b.quorum); err == nil {
		h, err = b.watch(l.job, l.mover, backlog.count())
	}
	if err != nil || !l.contender.staysWarm {
		err = l.end(err)
	}
	if err == nil {
		h.late, err = l.check(backlog)
	}
	return h, err
}

// A moment is how far a run has come.
type moment struct {
	time               time.Time
	arrived            int
	contender, brokers usage
}

// watch times the filling of the target. The clock starts at the first message, or after the warm-up.
func (b bridge) watch(j *job, m mover, count int) (haul, error) {
	reach := func(goal int) (now moment, err error) {
		err = await(m, goal, func() (int, error) {
			now.arrived, err = j.target.depth()
			return now.arrived, err
		})
		now.time, now.contender, now.brokers = time.Now(), m.usage(), j.brokerUsage()
		return now, err
	}
	warmUp := 0
	if b.onJVM {
		warmUp = count / 4
	}
	first, err := reach(warmUp + 1)
	if err != nil {
		return haul{}, err
	}
	last, err := reach(count)
	if err != nil {
		return haul{}, err
	}
	moved := float64(last.arrived - first.arrived)
	if moved == 0 {
		return haul{}, errors.New("the run was too short to time; raise -messages")
	}
	if err := await(m, count, func() (int, error) {
		ready, unacked, err := j.source.broker.QueueCounts(j.source.queue)
		return count - ready - unacked, err
	}); err != nil {
		return haul{}, fmt.Errorf("acknowledging: %w", err)
	}
	return haul{
		rate:      moved / last.time.Sub(first.time).Seconds(),
		cpu:       1e6 * last.contender.cpuSince(first.contender) / moved,
		brokerCPU: 1e6 * last.brokers.cpuSince(first.brokers) / moved,
		peak:      last.contender.peak,
		private:   last.contender.private,
	}, nil
}

// await returns once progress has reached the goal.
func await(m mover, goal int, progress func() (int, error)) error {
	for furthest, moved := 0, time.Now(); ; time.Sleep(pollInterval) {
		now, err := progress()
		switch err := errors.Join(err, m.failure()); {
		case err != nil || now >= goal:
			return err
		case now > furthest:
			furthest, moved = now, time.Now()
		case time.Since(moved) > stallLimit:
			return fmt.Errorf("it stalled at %d of %d", now, goal)
		}
	}
}

func (b bridge) report(s settings, hauls map[string][]haul) section {
	result := section{
		title: b.title,
		method: fmt.Sprintf("%s persistent messages of %s bytes, or fewer for the slowest; medians of %d runs.",
			whole(s.messages), whole(b.size), s.runs),
		columns: []string{"", "Messages/s", "Slowest to fastest run", "Of the first row", "CPU µs/message", "Brokers' CPU µs/message", "Peak MB", "Private MB", "Out of order"},
	}
	if b.onJVM {
		result.method += " The first quarter of each run is not timed, and JVMs stay up between runs."
	}
	m := medians(hauls)
	for _, c := range b.field {
		h, rates := m.of(c), sorted(hauls[c.name], func(h haul) float64 { return h.rate })
		result.bars = append(result.bars, bar{c.name, h.rate, h.late > 0})
		result.rows = append(result.rows, []string{
			c.name, figure(h.rate), figure(rates[0]) + " to " + figure(rates[len(rates)-1]), percent(100 * h.rate / m.of(b.field[0]).rate),
			figure(h.cpu), figure(h.brokerCPU), figure(h.peak), figure(h.private), percent(h.late),
		})
	}
	if b.targets != nil {
		result.targets = b.targets(m)
	}
	return result
}

// medians sums up the runs of each contender. The figures of one that did not run are NaN.
type medians map[string][]haul

func (m medians) of(c contender) haul {
	runs := m[c.name]
	return haul{
		rate:      median(runs, func(h haul) float64 { return h.rate }),
		cpu:       median(runs, func(h haul) float64 { return h.cpu }),
		brokerCPU: median(runs, func(h haul) float64 { return h.brokerCPU }),
		peak:      median(runs, func(h haul) float64 { return h.peak }),
		private:   median(runs, func(h haul) float64 { return h.private }),
		late:      median(runs, func(h haul) float64 { return h.late }),
	}
}

func (m medians) faster(ours, peer contender, times float64) target {
	return fasterThan(peer, m.of(ours).rate/m.of(peer).rate, times)
}
