package nodes

import (
	"context"
	"slices"
	"sync"
)

// OwnConnections is how many links to one broker get a connection to themselves
// before later ones share. A few flows then never wait for each other, and a thousand
// need few sockets.
const OwnConnections = 8

// A Pool lets the sources, or the sinks, of one connector share connections. The
// zero Pool is ready for use.
type Pool[C Shareable] struct {
	mu    sync.Mutex
	lines map[string][]*line[C] // by Connection.Fingerprint
}

// Shareable is a connection that can carry several links.
type Shareable interface {
	// Capacity is how many links it can carry. It is zero once no more should join.
	Capacity() int
}

// A line is a connection, or the attempt to make one.
type line[C Shareable] struct {
	conn   C
	shared bool
	links  int
	// dialled is closed, and set to nil, when the attempt ends.
	dialled chan struct{}
	err     error
}

// A Seat is one link's place on a connection.
type Seat[C Shareable] struct {
	Conn C
	// Shared says that other links may use Conn, now or later.
	Shared bool
	// Leave is called once. The last to leave closes Conn.
	Leave func() (last bool)
}

// Join finds a link a seat, and dials if there is none. Links that wait for one
// attempt share its failure, so a broker that is down is not asked once for each.
func (p *Pool[C]) Join(ctx context.Context, to *Connection, alone bool, dial func(context.Context) (C, error)) (Seat[C], error) {
	for {
		l, isNew, dialled := p.find(to.Fingerprint, alone)
		if isNew {
			if err := p.connect(ctx, to.Fingerprint, l, dial); err != nil {
				return Seat[C]{}, err
			}
		}
		if dialled == nil {
			return Seat[C]{l.conn, l.shared, func() bool { return p.leave(to.Fingerprint, l) }}, nil
		}
		select {
		case <-dialled:
			if l.err != nil {
				return Seat[C]{}, l.err
			}
		case <-ctx.Done():
			return Seat[C]{}, ctx.Err()
		}
	}
}

// find takes a seat, unless it gives an attempt to wait for.
func (p *Pool[C]) find(key string, alone bool) (_ *line[C], isNew bool, dialled <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	own := 0
	for _, l := range p.lines[key] {
		if !l.shared {
			own++
		}
	}
	shared := !alone && own >= OwnConnections
	for _, l := range p.lines[key] {
		switch {
		case !shared || !l.shared:
		case l.dialled != nil:
			return l, false, l.dialled
		case l.links < l.conn.Capacity():
			l.links++
			return l, false, nil
		}
	}
	if p.lines == nil {
		p.lines = map[string][]*line[C]{}
	}
	l := &line[C]{shared: shared, links: 1, dialled: make(chan struct{})}
	p.lines[key] = append(p.lines[key], l)
	return l, true, nil
}

func (p *Pool[C]) connect(ctx context.Context, key string, l *line[C], dial func(context.Context) (C, error)) error {
	conn, err := dial(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.conn = conn; err != nil {
		p.remove(key, l)
	}
	if ctx.Err() == nil { // that one link gave up says nothing to the others
		l.err = err
	}
	close(l.dialled)
	l.dialled = nil
	return err
}

func (p *Pool[C]) leave(key string, l *line[C]) (last bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.links--; l.links == 0 {
		p.remove(key, l)
	}
	return l.links == 0
}

func (p *Pool[C]) remove(key string, l *line[C]) {
	if p.lines[key] = slices.DeleteFunc(p.lines[key], func(other *line[C]) bool { return other == l }); len(p.lines[key]) == 0 {
		delete(p.lines, key)
	}
}
