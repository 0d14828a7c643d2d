package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// A lane is a contender with queues and a folder of its own, so that it can stay up while the others take their turns.
type lane struct {
	*job
	contender contender
	mover     mover // nil while it is not running
}

func newLane(j job, c contender, number int) (*lane, error) {
	suffix := fmt.Sprint(".", number)
	j.source, j.target, j.dir = j.source.sibling(suffix), j.target.sibling(suffix), filepath.Join(j.dir, "lane"+suffix)
	return &lane{job: &j, contender: c}, os.Mkdir(j.dir, 0o700)
}

// begin lets the contender go once the whole backlog is in the source.
func (l *lane) begin(backlog *tally, quorum bool) (err error) {
	fill := func() error { return l.source.fill(backlog) }
	if running, ok := l.mover.(*process); ok {
		return running.suspendedFor(fill)
	}
	if err := l.renew(quorum); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return err
	}
	l.mover, err = l.contender.start(l.job)
	return err
}

// end stops the contender, if it is running, and adds what it printed to an error.
func (l *lane) end(err error) error {
	if l.mover == nil {
		return err
	}
	defer func() { l.mover = nil }()
	return during(l.mover, func() error { return err })
}

// check empties the target, and returns the percentage of the backlog that came late.
func (l *lane) check(backlog *tally) (float64, error) {
	if arrived, err := l.target.depth(); err != nil || arrived != backlog.count() {
		return 0, errors.Join(err, fmt.Errorf("%d messages arrived for %d sent", arrived, backlog.count()))
	}
	if err := l.target.drain(backlog); err != nil {
		return 0, err
	}
	return backlog.lateness(l.contender)
}
