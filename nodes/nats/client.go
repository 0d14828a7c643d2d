package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"flowbridge/nodes"
)

// answerTimeout bounds the wait for anything that the server should answer at once.
const answerTimeout = 30 * time.Second

// A client is one connection. The library's own reconnecting is off.
type client struct {
	conn   *nats.Conn
	js     jetstream.JetStream
	socket net.Conn
	link   nodes.Link
	life   *nodes.Life
}

// dialled hands the library a socket that is already open.
type dialled struct{ socket net.Conn }

func (d dialled) Dial(string, string) (net.Conn, error) { return d.socket, nil }

// dial connects. denied hears of each thing that the server does not permit.
func dial(ctx context.Context, connection *nodes.Connection, link nodes.Link, denied func(*client, error)) (*client, error) {
	user, err := login(connection)
	if err != nil {
		return nil, nodes.Outage(err)
	}
	// A NATS server greets before TLS, so that is left to the library.
	plain := *connection
	plain.Servers = nil
	for _, server := range connection.Servers {
		plain.Servers = append(plain.Servers, nodes.Server{URL: server.URL})
	}
	return nodes.Dial(ctx, &plain, func(_ context.Context, server nodes.Server, socket net.Conn) (_ *client, err error) {
		c := &client{socket: socket, link: link, life: nodes.NewLife(link.Lost)}
		options := []nats.Option{
			nats.Name("flowbridge"), nats.NoReconnect(), nats.SetCustomDialer(dialled{socket}), nats.SkipHostLookup(),
			nats.Timeout(answerTimeout), nats.PingInterval(connection.Heartbeat), user,
			nats.ClosedHandler(func(conn *nats.Conn) {
				c.life.Lose(fmt.Errorf("the connection broke: %w", cmp.Or(conn.LastError(), nats.ErrConnectionClosed)))
			}),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
				if errors.Is(err, nats.ErrPermissionViolation) {
					denied(c, err)
				}
			}),
		}
		if secure := connection.Servers[slices.Index(plain.Servers, server)].TLS; secure != nil {
			options = append(options, nats.Secure(secure))
		}
		if c.conn, err = nats.Connect(server.URL.Host, append(options, nats.NoCallbacksAfterClientClose())...); err != nil {
			c.life.End()
			return nil, err
		}
		c.js, err = jetstream.New(c.conn, jetstream.WithDefaultTimeout(answerTimeout), jetstream.WithPublishAsyncMaxPending(2*link.Window+1))
		return c, err
	})
}

// giveUp is what a denial means to a source.
func giveUp(c *client, denial error) { c.life.Lose(nodes.Outage(denial)) }

// ask makes a call that the server must answer in time, and that ends with the connection.
func (c *client) ask(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	ctx, release := c.life.Bound(ctx)
	defer release()
	err := call(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the server has not answered within %s, as when a cluster has no leader: %w", answerTimeout, err)
	}
	return c.life.Explain(err)
}

// close runs farewell, and waits for the server to have read it, within a second.
func (c *client) close(farewell func()) {
	c.life.End()
	impatience := time.AfterFunc(time.Second, func() { _ = c.socket.Close() })
	defer impatience.Stop()
	farewell()
	_ = c.conn.FlushTimeout(time.Second) // a broken connection needs no goodbye
	c.conn.Close()
}
