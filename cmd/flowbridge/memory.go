package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// restBetweenCollections keeps the collector, which takes some 3 ms a time, to a small share of the work.
	restBetweenCollections = 50 * time.Millisecond
	leastSlack, mostSlack  = 2 << 20, 32 << 20
)

// paceCollector lets garbage pile up for as long as it comes fast. A busy flow keeps so little that
// the collector would otherwise run hundreds of times a second, and a fixed allowance would cost a slower flow memory.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		(&pacer{last: time.Now()}).awaitCollection()
	}
}

type pacer struct {
	last time.Time
	// slack is the garbage allowed beyond Go's default.
	slack uint64
}

func (p *pacer) awaitCollection() {
	runtime.AddCleanup(new(*byte), (*pacer).collected, p)
}

func (p *pacer) collected() {
	defer p.awaitCollection()
	now, before := time.Now(), p.slack
	p.last, p.slack = now, nextSlack(before, now.Sub(p.last))
	if p.slack > 0 || before > 0 {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		// Go sizes any heap under 4 MiB as if it were that large.
		debug.SetGCPercent(int(100 + 100*p.slack/max(live[0].Value.Uint64(), 4<<20)))
	}
}

func nextSlack(slack uint64, rest time.Duration) uint64 {
	switch {
	case rest < restBetweenCollections:
		return min(max(2*slack, leastSlack), mostSlack)
	case rest < 3*restBetweenCollections:
		return slack
	case slack > leastSlack && rest < time.Second:
		return slack / 2
	}
	return 0
}
