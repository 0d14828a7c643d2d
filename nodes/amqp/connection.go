package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/nodes"
)

const (
	// defaultHeartbeat is RabbitMQ's own.
	defaultHeartbeat = time.Minute
	// maxSharers bounds how many flows one broken connection interrupts.
	maxSharers = 64
)

// Sources never share with sinks: an alarm blocks the connections that publish, and only acknowledgements can clear it.
var consuming, publishing nodes.Pool[*connection]

// A connection carries the channels of one client, or of several.
type connection struct {
	*amqp091.Connection
	intake *intake
	login  string
	// retired keeps further clients away.
	retired atomic.Bool
	// claims holds the identities that its clients have claimed, between which the broker would not tell.
	claims sync.Map

	mu       sync.Mutex
	blocked  string
	watchers map[*client]func(reason string)
}

func dial(ctx context.Context, to *nodes.Connection) (*connection, error) {
	return nodes.Dial(ctx, to, func(_ context.Context, server nodes.Server, conn net.Conn) (*connection, error) {
		return logIn(to, server, conn)
	})
}

func logIn(to *nodes.Connection, server nodes.Server, conn net.Conn) (_ *connection, err error) {
	heartbeat := max(cmp.Or(to.Heartbeat, defaultHeartbeat), time.Second)
	c := &connection{intake: newIntake(newSocket(conn, 2*heartbeat)), watchers: map[*client]func(string){}}
	var authentication amqp091.Authentication
	switch {
	case to.Username != "":
		c.login, authentication = to.Username, &amqp091.PlainAuth{Username: to.Username, Password: string(to.Password)}
	case server.HasCertificate():
		authentication = &amqp091.ExternalAuth{}
	default:
		c.login, authentication = "guest", &amqp091.PlainAuth{Username: "guest", Password: "guest"}
	}
	vhost := cmp.Or(server.VirtualHost(), "/")
	c.Connection, err = amqp091.Open(c.intake, amqp091.Config{
		SASL: []amqp091.Authentication{authentication}, Vhost: vhost, Heartbeat: heartbeat, Locale: "en_US",
		Properties: amqp091.Table{"product": "flowbridge", "connection_name": "flowbridge " + to.Name},
	})
	switch {
	case errors.Is(err, amqp091.ErrCredentials):
		return nil, fmt.Errorf("the login of %s was refused; check the username and password", cmp.Or(c.login, "the client certificate"))
	case errors.Is(err, amqp091.ErrSASL):
		return nil, fmt.Errorf("the broker offers no %s login; check `username`, and its auth_mechanisms", authentication.Mechanism())
	case errors.Is(err, amqp091.ErrVhost), replyCode(err) == amqp091.NotAllowed:
		return nil, fmt.Errorf("%w; check virtual host %q, which the URL's path names, and the user's rights there", explain(err), vhost)
	case err != nil:
		return nil, fmt.Errorf("%w; check that the port serves AMQP 0-9-1, and what it needs of TLS", explain(err))
	}
	go c.relayBlocks(c.NotifyBlocked(make(chan amqp091.Blocking, 8)))
	return c, nil
}

// Capacity allows each client a channel for its messages, and one for its requests.
func (c *connection) Capacity() int {
	if c.retired.Load() || c.IsClosed() {
		return 0
	}
	return min(maxSharers, int(c.Config.ChannelMax)/2)
}

func (c *connection) maxPayload() int {
	return cmp.Or(c.Config.FrameSize, math.MaxInt32) - frameOverhead
}

func (c *connection) relayBlocks(changes <-chan amqp091.Blocking) {
	for change := range changes {
		c.mu.Lock()
		c.blocked = change.Reason
		for _, report := range c.watchers {
			report(c.blocked)
		}
		c.mu.Unlock()
	}
}

// watchBlocks tells a client when the broker stops reading, even if that was before it joined. Nil ends that.
func (c *connection) watchBlocks(watcher *client, report func(reason string)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if report == nil {
		delete(c.watchers, watcher)
	} else if c.watchers[watcher] = report; c.blocked != "" {
		report(c.blocked)
	}
}

// closeBy says goodbye, and hangs up when the context ends.
func (c *connection) closeBy(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { _ = c.intake.Close() })()
	_ = c.Close() // it is gone either way, and the broker hands back what was not acknowledged
}

// ask makes requests on a channel of their own, since the broker says no by closing the channel.
func (c *connection) ask(requests func(*amqp091.Channel) error) error {
	channel, err := c.Channel()
	if err != nil {
		return explain(err)
	}
	defer channel.Close()
	return explain(requests(channel))
}
