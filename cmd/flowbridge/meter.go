package main

import (
	"fmt"
	"os"
	"time"

	"flowbridge/internal/admin"
	"flowbridge/internal/job"
)

// failuresShown is how many failures of one job are named.
const failuresShown = 20

// A meter shows a job's progress on standard error.
type meter struct {
	out screen
	job.Progress
	heard, drawn bool
	shownAt      time.Time
	shownWaiting string
}

func (s screen) meter() *meter { return &meter{out: s, shownAt: time.Now()} }

func (m *meter) show(p job.Progress) {
	m.Progress, m.heard = p, true
	text := p.String()
	if p.Waiting != "" {
		text += "; waiting for " + p.Waiting
	}
	switch quiet := time.Since(m.shownAt); {
	case p.Failure != nil:
		if p.Failed <= failuresShown {
			m.erase()
			m.out.note("%s failed: %s", p.Failure.ID, p.Failure.Error)
		}
	case p.Waiting != "" && p.Waiting != m.shownWaiting && quiet > time.Second, quiet > 5*time.Second:
		m.erase()
		m.out.note("%s", text)
		m.shownAt, m.shownWaiting = time.Now(), p.Waiting
	case isTerminal(os.Stderr):
		m.erase()
		_ = m.out.Flush()
		fmt.Fprint(os.Stderr, p.Counts)
		m.drawn = true
	}
}

// erase takes the running count off the terminal.
func (m *meter) erase() {
	if m.drawn {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	m.drawn = false
}

// end adds what the summary of a job leaves out.
func (m *meter) end(err error) error {
	m.erase()
	m.out.untested(m.Counts)
	if m.Requeued > 0 {
		m.out.note("%s that stayed went round to the end of the queue, in order, since the broker counts each return against them", counted(m.Requeued, "message"))
	}
	if m.Remaining > 0 {
		m.out.note("the queue now shows %s of the kind chosen, which came meanwhile or were out of the broker's sight", counted(m.Remaining, "more message"))
	}
	if err == nil && m.Failed > 0 {
		return errReported
	}
	return err
}

// summarize prints "3 moved, 1 failed", unless the job never began.
func (m *meter) summarize(succeeded, failed string, err error) error {
	if m.erase(); m.heard && m.Failed > 0 {
		m.out.line("%d %s, %d %s", m.Succeeded, succeeded, m.Failed, failed)
	} else if m.heard {
		m.out.line("%d %s", m.Succeeded, succeeded)
	}
	return m.end(err)
}

func (s screen) untested(counts job.Counts) {
	if counts.Untested > 0 {
		s.note("left out %s that --where failed on; the first: %s", counted(counts.Untested, "message"), counts.Reason)
	}
}

// found makes the receiver of a search.
func found[T any](m *meter, show func(T)) func(admin.Found[T]) {
	return func(event admin.Found[T]) {
		if event.Progress != nil {
			m.show(*event.Progress)
		} else if event.Item != nil {
			m.erase()
			show(*event.Item)
		}
	}
}
