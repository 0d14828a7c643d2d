package engine

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"flowbridge/nodes"
)

const (
	// settledAfter is how long a connection must last for backoff to start afresh.
	settledAfter = 10 * time.Second
	// logEvery bounds the lines that one lasting or flapping fault writes.
	logEvery = 30 * time.Second
)

// A port keeps one source or sink open, through any number of sessions.
type port struct {
	flow    *flow
	node    *node
	session *session
	trouble
	// blocked is why the broker has stopped reading, if it has.
	blocked            string
	opened, reconnects int64
	notices            map[string]int64
}

// A session is one attempt to connect, and the connection if it succeeds. Each
// call remembers its session, so that a late result cannot touch the next one.
type session struct {
	ctx      context.Context
	cancel   context.CancelFunc
	endpoint io.Closer
	window   int
	openedAt time.Time
	closing  bool
}

func newPort(f *flow, n *node) port {
	return port{flow: f, node: n, trouble: newTrouble(f.log.With("node", n.ID))}
}

func (p *port) ready() bool {
	return p.session != nil && p.session.endpoint != nil && !p.session.closing
}

// open starts a session, unless the last failure is too recent.
func (p *port) open(window int, connect func(context.Context, nodes.Link) (io.Closer, error), then func()) {
	f := p.flow
	if !f.due(p.retryAt) {
		return
	}
	s := &session{window: window}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	p.session = s
	link := p.link(s)
	go func() {
		endpoint, err := connect(s.ctx, link)
		accepted := f.call(func() {
			switch {
			case err != nil:
				p.fail(s, err)
				p.session = nil
			case s.closing:
				p.shut(s, endpoint)
			default:
				s.endpoint, s.openedAt = endpoint, f.now
				if p.opened++; p.problem != nil {
					p.reconnects++
				}
				then()
			}
		})
		if !accepted && err == nil {
			_ = endpoint.Close()
		}
	}()
}

func (p *port) link(s *session) nodes.Link {
	f := p.flow
	return nodes.Link{
		Window:      s.window,
		WindowBytes: p.windowBytes(),
		Log:         p.log,
		Lost:        func(err error) { f.post(func() { p.fail(s, err) }) },
		Blocked:     func(reason string) { f.post(func() { p.setBlocked(s, reason) }) },
		Notice:      func(advice string) { f.post(func() { p.notice(advice) }) },
		Paused:      f.paused.Load,
	}
}

func (p *port) setBlocked(s *session, reason string) {
	if s.closing || reason == p.blocked {
		return
	}
	if p.blocked = reason; reason != "" {
		p.log.Warn("blocked by the broker", "reason", reason)
	} else {
		p.log.Info("no longer blocked")
	}
}

func (p *port) notice(advice string) {
	if p.notices == nil {
		p.notices = map[string]int64{}
	}
	if p.notices[advice]++; p.notices[advice] == 1 {
		p.log.Warn(advice)
	}
}

// fail ends a session because of an error. Only its first error counts.
func (p *port) fail(s *session, err error) {
	if s.closing {
		return
	}
	if s.endpoint != nil && p.flow.now.Sub(s.openedAt) > settledAfter {
		p.backoff.Reset()
	}
	p.note(p.flow.now, p.node.ConcealIn(err))
	p.close()
}

func (p *port) close() {
	s := p.session
	if s == nil || s.closing {
		return
	}
	s.closing, p.blocked = true, ""
	s.cancel()
	if s.endpoint != nil {
		p.shut(s, s.endpoint)
	}
}

func (p *port) shut(s *session, endpoint io.Closer) {
	go func() {
		if err := endpoint.Close(); err != nil {
			p.log.Debug("closing failed", "error", err)
		}
		p.flow.post(func() {
			if p.session == s {
				p.session = nil
			}
		})
	}()
}

// trouble is an outage, with the time of the next try.
type trouble struct {
	problem  error
	retryAt  time.Time
	backoff  *backoff.ExponentialBackOff
	log      *slog.Logger
	loggedAt time.Time
	logged   bool
}

func newTrouble(log *slog.Logger) trouble {
	return trouble{log: log, backoff: &backoff.ExponentialBackOff{
		InitialInterval: 100 * time.Millisecond, MaxInterval: 4 * time.Second, Multiplier: 2, RandomizationFactor: 0.25,
	}}
}

func (t *trouble) note(now time.Time, err error) {
	t.problem = err
	t.retryAt = now.Add(max(t.backoff.NextBackOff(), nodes.RetryAfter(err)))
	quiet := logEvery
	if !t.logged {
		quiet = time.Second
	}
	if now.Sub(t.loggedAt) >= quiet {
		t.loggedAt, t.logged = now, true
		t.log.Warn("outage; will keep trying", "error", err.Error())
	}
}

// clear ends the outage. Backoff is reset only by real work, since a server may
// accept each connection and then drop it.
func (t *trouble) clear() {
	if t.logged {
		t.log.Info("recovered")
	}
	t.problem, t.logged = nil, false
}

func (t *trouble) succeed() {
	t.clear()
	t.backoff.Reset()
}
