package jms

import (
	"context"
	"errors"
	"sync"
	"time"

	"flowbridge/nodes"
)

const (
	// openTimeout ends the wait for a client that retries for ever by itself.
	openTimeout  = time.Minute
	closeTimeout = 1900 * time.Millisecond
)

// The standard JMS session modes that are used.
const (
	transacted      int32 = 0
	autoAcknowledge int32 = 1
)

// A clientID that the user did not choose gives way to one that the connection factory has.
type clientID struct {
	id     string
	chosen bool
}

// A session is one JMS connection, with its one session, in an adapter.
type session struct {
	adapter *adapter
	id      int64
	life    *nodes.Life
	// unwatch unties the session's life from the adapter's.
	unwatch func() bool
	closing sync.Once
	notice  func(advice string)

	// individualMode is the session mode that acknowledges single messages, or 0.
	individualMode int32
	dialect        dialect
	failsOver      bool
}

// open connects, and has prepare make the session ready for use. Any failure is an outage.
func (p *provider) open(ctx context.Context, link nodes.Link, client clientID, prepare func(context.Context, *session) error) error {
	l, err := p.launch()
	if err != nil {
		return nodes.Outage(err)
	}
	a, err := acquire(l, p.secrets, link.Log)
	if err != nil {
		return nodes.Outage(err)
	}
	s := &session{adapter: a, notice: link.Notice, life: nodes.NewLife(link.Lost)}
	s.unwatch = context.AfterFunc(a.life, func() { s.life.Lose(a.life.Cause()) })
	s.id = register(a, a.sessions, s)
	_, _ = nodes.During(ctx, s.life, a.ready) // if either has ended, connect says so

	limited, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	if err = p.connect(limited, s, client, link.Window); err == nil {
		err = prepare(limited, s)
	}
	if err != nil {
		_ = s.Close()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			err = errors.New("cannot connect: the provider did not answer within a minute")
		}
		return nodes.Outage(err)
	}
	return nil
}

// visit connects only for as long as work, if there is any, takes.
func (p *provider) visit(ctx context.Context, link nodes.Link, client clientID, work func(context.Context, *session) error) error {
	link.Lost = func(error) {}
	return p.open(ctx, link, client, func(ctx context.Context, s *session) error {
		defer s.Close()
		if work == nil {
			return nil
		}
		return work(ctx, s)
	})
}

func (p *provider) connect(ctx context.Context, s *session, client clientID, window int) error {
	result, err := s.call(ctx, "connect", map[string]any{
		"environment": p.environment, "factory": p.factory, "properties": p.properties,
		"username": p.username, "password": p.password, "clientID": client.id, "clientIDChosen": client.chosen,
		"lookUp": p.JNDI != nil && p.JNDI.Destinations == "jndi", "broker": p.broker, "window": int32(max(window, 1)),
	})
	if err != nil {
		return p.explain(err)
	}
	abilities := result.([]any)
	s.individualMode, s.failsOver = abilities[0].(int32), abilities[3].(bool)
	s.dialect = dialect{takesAnyName: abilities[1].(bool), hasBinaryIDs: abilities[2].(bool)}
	return nil
}

func (s *session) call(ctx context.Context, operation string, arguments ...any) (any, error) {
	answered, err := s.request(ctx, operation, arguments...)
	if err != nil {
		return nil, err
	}
	a, err := nodes.During(ctx, s.life, answered)
	if err != nil {
		return nil, err
	}
	return a.result, a.err
}

func (s *session) request(ctx context.Context, operation string, arguments ...any) (<-chan answer, error) {
	if err := s.life.Cause(); err != nil {
		return nil, err
	}
	return s.adapter.request(ctx, s.id, operation, arguments...)
}

// Close rolls back what is not committed, and hands back what is not acknowledged.
func (s *session) Close() error {
	s.closing.Do(func() {
		s.unwatch()
		s.life.End()
		closed := make(chan struct{})
		// A JVM that is slow must still hear of it, or it would hold the messages for ever.
		go func() {
			defer close(closed)
			defer s.adapter.release()
			unregister(s.adapter, s.adapter.sessions, s.id)
			if answered, err := s.adapter.request(context.Background(), s.id, "close"); err == nil {
				select {
				case <-answered:
				case <-s.adapter.life.Done():
				case <-time.After(openTimeout):
				}
			}
		}()
		select {
		case <-closed:
		case <-time.After(closeTimeout):
		}
	})
	return nil
}
