package stomp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"

	"flowbridge/internal/message"
	"flowbridge/internal/stompclient"
	"flowbridge/nodes"
)

type header = stompclient.Header

// A dialer logs in for one source or sink, as often as it is opened.
type dialer struct {
	connection *nodes.Connection
	settings   *ConnectionSettings
	// literalLogin remembers that the broker does not unescape the CONNECT frame.
	literalLogin atomic.Bool
}

func newDialer(c *nodes.Connection) *dialer {
	return &dialer{connection: c, settings: c.Own.(*ConnectionSettings)}
}

// A session is one connection to a broker whose dialect is known.
type session struct {
	*stompclient.Conn
	*dialect
	dialer *dialer
	server nodes.Server
	// life is ended by Close.
	life *nodes.Life
}

func (d *dialer) open(ctx context.Context, clientID string, link nodes.Link) (*session, error) {
	s, err := d.dial(ctx, d.connection.Servers, clientID)
	if err != nil {
		return nil, err
	}
	s.run(link)
	return s, nil
}

func (s *session) run(link nodes.Link) {
	s.Run(stompclient.Reading{Ahead: link.WindowBytes / 4, NULInText: s.hidesBodies, Prod: s.dialect == activeMQ, Lost: link.Lost})
}

func (d *dialer) dial(ctx context.Context, servers []nodes.Server, clientID string) (*session, error) {
	c := *d.connection
	c.Servers = servers
	literal := d.literalLogin.Load()
	handshake := func(_ context.Context, server nodes.Server, socket net.Conn) (*session, error) {
		conn, err := stompclient.Connect(socket, stompclient.Login{
			Host: cmp.Or(server.VirtualHost(), "/"),
			User: c.Username, Password: string(c.Password), ClientID: clientID, Escape: !literal,
			Heartbeat: c.Heartbeat, MaxBody: message.MaxSize,
		})
		if err != nil {
			return nil, err
		}
		return &session{Conn: conn, dialect: dialectOf(d.settings.Dialect, conn.Server), dialer: d, server: server}, nil
	}
	s, err := nodes.Dial(ctx, &c, handshake)
	// ActiveMQ and RabbitMQ want a backslash doubled and others do not, and a broker
	// gives its name only after the login.
	if isRefusal(err) && strings.Contains(c.Username+string(c.Password), `\`) {
		literal = !literal
		if second, secondErr := nodes.Dial(ctx, &c, handshake); secondErr == nil {
			s, err = second, nil
		}
	}
	if err != nil {
		return nil, err
	}
	d.literalLogin.Store(literal)
	s.life = nodes.NewLife(nil)
	return s, nil
}

// aside puts a question that may cost the connection to the same server, on a
// connection of its own.
func (s *session) aside(ctx context.Context, ask func(context.Context, *stompclient.Conn) error) error {
	// It has no deadline, which a dial would report before the caller's context knew of it.
	either, cancel := context.WithCancel(s.life)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	side, err := s.dialer.dial(either, []nodes.Server{s.server}, "")
	if err == nil {
		side.run(nodes.Link{})
		defer side.Close()
		err = ask(either, side.Conn)
	}
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// Close says goodbye, which has the broker take the acknowledgements sent so far.
func (s *session) Close() error {
	_ = s.leave() // nothing better can be done for a broker that does not answer
	return nil
}

// leave is Close, with an error if the broker did not answer.
func (s *session) leave() error {
	s.life.End()
	return s.Conn.Close()
}

// isRefusal tells an ERROR frame from a broken connection.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*stompclient.ServerError](err)
	return refused
}

// says tells whether err is an ERROR frame that holds one of the phrases, which
// is all that STOMP offers to tell one error from another.
func says(err error, phrases ...string) bool {
	refusal, refused := errors.AsType[*stompclient.ServerError](err)
	for _, phrase := range phrases {
		if refused && strings.Contains(strings.ToLower(refusal.Text), phrase) {
			return true
		}
	}
	return false
}

// outageIfRefused marks the broker's no to something other than a message.
func outageIfRefused(err error) error {
	if isRefusal(err) {
		return nodes.Outage(err)
	}
	return err
}
