package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"flowbridge/internal/testbroker"
)

const (
	pace = time.Millisecond // between messages
	// latencyWarmUp is how many messages go first, untimed.
	latencyWarmUp = 300
)

// delays are the median and the 99th percentile of a run, in milliseconds.
type delays struct{ p50, p99 float64 }

func (d delays) String() string { return fmt.Sprintf("p50 %.2f ms, p99 %.2f ms", d.p50, d.p99) }

func measureLatency(s settings) (section, error) {
	s, field := s.or(3000, 5), s.entrants([]contender{bareLoop, flowbridge})
	if len(field) == 0 {
		return section{}, nil
	}
	j, err := newJob(s, testbroker.RabbitMQ, testbroker.RabbitMQ)
	if err != nil {
		return section{}, err
	}
	defer j.close()
	runs, err := inTurns(s.runs, field, func(c contender) (d delays, err error) {
		if err := j.renew(false); err != nil {
			return d, err
		}
		m, err := c.start(j)
		if err != nil {
			return d, err
		}
		err = during(m, func() (err error) { d, err = timeDelays(j); return err })
		return d, err
	})
	if err != nil {
		return section{}, err
	}

	p99 := func(c contender) float64 { return median(runs[c.name], func(d delays) float64 { return d.p99 }) }
	result := section{
		title: "Latency",
		method: fmt.Sprintf("%s persistent messages of 256 bytes at 1,000 a second, from a publisher to a consumer by way of two RabbitMQ queues; medians of %d runs.",
			whole(s.messages), s.runs),
		columns: []string{"", "p50, ms", "p99, ms"},
		targets: []target{atMost("p99 above the bare loop's, ms", p99(flowbridge)-p99(bareLoop), 1)},
	}
	for _, c := range field {
		result.rows = append(result.rows, []string{c.name, figure(median(runs[c.name], func(d delays) float64 { return d.p50 })), figure(p99(c))})
	}
	return result, nil
}

func timeDelays(j *job) (delays, error) {
	arrivals, err := j.target.rabbit().subscribe()
	if err != nil {
		return delays{}, err
	}
	defer arrivals.Close()
	sent := newTally(latencyWarmUp+j.messages, 256)
	runtime.GC()
	departures, sendErr := make(chan time.Time, sent.count()), make(chan error, 1)
	go func() { sendErr <- sendPaced(j.source.rabbit(), sent, departures) }()

	var millis []float64
	for n := range sent.count() {
		if _, err := arrivals.next(sent); err != nil {
			return delays{}, errors.Join(err, <-sendErr)
		}
		if delay := time.Since(<-departures); n >= latencyWarmUp {
			millis = append(millis, milliseconds(delay))
		}
	}
	slices.Sort(millis)
	_, err = sent.lateness(contender{})
	return delays{millis[len(millis)/2], millis[len(millis)*99/100]}, errors.Join(err, <-sendErr)
}

// sendPaced keeps to its timetable whatever comes back, so that a pause delays every message that is due during it.
func sendPaced(source *rabbitClient, t *tally, departures chan<- time.Time) error {
	start := time.Now()
	for n := range t.count() {
		time.Sleep(time.Until(start.Add(time.Duration(n) * pace)))
		departures <- time.Now()
		if _, err := source.send(t, n); err != nil {
			return err
		}
	}
	return nil
}

func milliseconds(d time.Duration) float64 { return 1000 * d.Seconds() }
