package amqp10

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/Azure/go-amqp"

	"flowbridge/nodes"
)

// A client is one connection with one session, which is all that IBM MQ allows.
type client struct {
	broker  broker
	socket  *socket
	conn    *amqp.Conn
	session atomic.Pointer[amqp.Session]
	life    *nodes.Life
	closing sync.Once
	// privateQueue is a queue on RabbitMQ that ends with the client.
	privateQueue string
	// stranded is set if the client has an identity on RabbitMQ that it could not claim.
	stranded func()
}

// dial connects. The client id is made up if it is empty. With sole set, the broker
// is asked to refuse while another connection has that id. Nothing is reported as lost until watch runs.
func dial(ctx context.Context, connection *nodes.Connection, clientID string, sole bool, lost func(error)) (*client, error) {
	return nodes.Dial(ctx, connection, func(ctx context.Context, server nodes.Server, conn net.Conn) (*client, error) {
		options := &amqp.ConnOptions{
			ContainerID:  clientID,
			HostName:     server.URL.Hostname(),
			IdleTimeout:  cmp.Or(2*connection.Heartbeat, -1), // go-amqp asks the broker for half of it
			MaxFrameSize: maxFrameSize,
			Properties:   map[string]any{"product": "flowbridge"},
			SASLType:     login(connection, server),
		}
		if vhost := server.VirtualHost(); vhost != "" {
			options.HostName = "vhost:" + vhost
		}
		c := &client{socket: newSocket(conn), life: nodes.NewLife(lost)}
		c.socket.sole = sole
		var err error
		if c.conn, err = amqp.NewConn(ctx, c.socket, options); err != nil {
			return nil, explainGreeting(err, connection, options.HostName)
		}
		c.broker = recognise(c.conn.Properties())
		if err = c.begin(ctx); err != nil {
			_ = c.Close()
			if refusal, ok := errors.AsType[*amqp.Error](err); ok && sole && refusal.Condition == amqp.ErrCondInvalidField {
				return nil, nodes.ErrIdentityInUse
			}
			return nil, explain(err)
		}
		return c, nil
	})
}

func login(connection *nodes.Connection, server nodes.Server) amqp.SASLType {
	switch {
	case connection.Username != "":
		return amqp.SASLTypePlain(connection.Username, string(connection.Password))
	case !server.HasCertificate():
		return amqp.SASLTypeAnonymous()
	}
	return amqp.SASLTypeExternal("")
}

// explainGreeting rewords go-amqp's errors, which have no types to go by.
func explainGreeting(err error, connection *nodes.Connection, hostName string) error {
	switch text := err.Error(); {
	case strings.Contains(text, "auth failed") && connection.Username != "":
		return fmt.Errorf("the broker refused the login of user %q; check the username and password", connection.Username)
	case strings.Contains(text, "auth failed"), strings.Contains(text, "no supported auth mechanism") && connection.Username == "":
		return fmt.Errorf("the broker refused a login without a password (%w); set username and password", err)
	case strings.Contains(text, "unexpected protocol"):
		return fmt.Errorf("the server does not speak AMQP 1.0 with SASL on this port: %w", err)
	case strings.HasPrefix(hostName, "vhost:"):
		return fmt.Errorf("%w; check that %s exists, and that the user may use it", explain(err), hostName)
	}
	return fmt.Errorf("%w; check that the port serves AMQP 1.0, and whether it needs amqp10s", explain(err))
}

func (c *client) begin(ctx context.Context) error {
	session, err := c.conn.NewSession(ctx, nil)
	if err == nil {
		c.session.Store(session)
	}
	return err
}

// attach makes a link. A broker may refuse by ending the whole session, with every
// link in it; the client then begins another, and stays usable.
func attach[L any](ctx context.Context, c *client, newLink func(*amqp.Session) (L, error)) (L, error) {
	link, err := newLink(c.session.Load())
	if _, ended := errors.AsType[*amqp.SessionError](err); ended {
		err = cmp.Or(c.begin(ctx), err)
	}
	return link, explain(err)
}

// watch reports the end of the connection, unless Close is the cause.
func (c *client) watch() {
	<-c.conn.Done()
	c.life.Lose(explain(cmp.Or(c.conn.Err(), io.EOF)))
}

// abortOn ends the connection with the context, for the calls of go-amqp that
// would otherwise wait for a broker that has stopped reading.
func (c *client) abortOn(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.socket.Close() })
}

func (c *client) Close() error {
	c.life.End()
	c.closing.Do(c.hangUp)
	return nil
}

// hangUp detaches no link, since that would delete a durable subscription. The
// broker's answer to the end of the session shows that it has read every acknowledgement.
func (c *client) hangUp() {
	ctx, cancel := context.WithTimeout(context.Background(), nodes.CloseTimeout)
	defer cancel()
	defer c.abortOn(ctx)()
	c.socket.backlog.lift()
	if session := c.session.Load(); session != nil {
		if err := cmp.Or(session.Close(ctx), c.conn.Err()); err != nil && c.stranded != nil {
			c.noteStranded(err)
		}
	}
	c.deletePrivateQueue(ctx) // left to go with the connection, it would fail the sends that meet it half gone
	_ = c.conn.Close()
}

// A brokerError is an amqp.Error, for people.
type brokerError struct {
	condition   amqp.ErrCond
	description string
	// fatal says that it ended the connection.
	fatal bool
}

func (e *brokerError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("%s (%s)", e.description, e.condition))
}

func explain(err error) error {
	_, fatal := errors.AsType[*amqp.ConnError](err)
	if remote, ok := errors.AsType[*amqp.Error](err); ok {
		return &brokerError{remote.Condition, remote.Description, fatal}
	}
	// go-amqp keeps only the text of a socket's error.
	switch {
	case err == nil:
	case strings.HasSuffix(err.Error(), os.ErrDeadlineExceeded.Error()):
		return errors.New("the broker has missed its heartbeats")
	case err.Error() == io.EOF.Error():
		return errors.New("the broker closed the connection")
	}
	return err
}

// refusedWith returns the condition with which the broker said no, if it did so
// and left the connection open.
func refusedWith(err error) amqp.ErrCond {
	if remote, ok := errors.AsType[*brokerError](err); ok && !remote.fatal {
		return remote.condition
	}
	return ""
}
