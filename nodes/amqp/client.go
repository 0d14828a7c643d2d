package amqp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/nodes"
)

// A client is a source's or a sink's place on a connection, with the channel that its messages pass through.
type client struct {
	life *nodes.Life
	conn *connection
	seat nodes.Seat[*connection]
	// alone belongs to the plan. Once set, it keeps this client's successors off shared connections.
	alone *atomic.Bool

	// calls is held for each use of the channel. The library would mix up the answers of two requests, and a frame
	// that follows the channel's close would end the whole connection.
	calls         sync.Mutex
	channel       *amqp091.Channel
	number        uint16
	stopListening func()
	// privateQueue, if set, is deleted when the client closes.
	privateQueue string

	closing sync.Once
	// parted says that the broker is known to have closed the channel.
	parted bool
}

// join finds the client a connection and a channel, and calls prepare. The context can cut all of that short.
func (c *client) join(ctx context.Context, pool *nodes.Pool[*connection], to *nodes.Connection, link nodes.Link, l listener, prepare func() error) (err error) {
	c.seat, err = pool.Join(ctx, to, link.Alone || c.alone.Load(), func(ctx context.Context) (*connection, error) { return dial(ctx, to) })
	if err != nil {
		return err
	}
	c.life, c.conn = nodes.NewLife(link.Lost), c.seat.Conn
	c.conn.watchBlocks(c, link.Blocked)
	err = c.request(ctx, func() (err error) {
		if c.channel, err = c.conn.Channel(); err != nil {
			return explain(err)
		}
		c.number = numberOf(c.channel)
		c.stopListening = c.conn.intake.listen(c.number, l)
		return prepare()
	})
	if err != nil {
		c.beWaryOf(err)
		_ = c.Close()
		return nodes.Outage(err)
	}
	go c.watch(c.channel.NotifyClose(make(chan *amqp091.Error, 1)), c.channel.NotifyCancel(make(chan string, 1)))
	return nil
}

// numberOf reads a field for which the library has no method.
func numberOf(channel *amqp091.Channel) uint16 {
	return uint16(reflect.ValueOf(channel).Elem().FieldByName("id").Uint())
}

// watch ends the client's life with its channel or its subscription.
func (c *client) watch(closed <-chan *amqp091.Error, cancelled <-chan string) {
	if _, open := <-cancelled; open {
		c.life.Lose(nodes.Outage(errors.New("the broker ended the subscription: the queue was deleted, or its node is down")))
	} else if err := <-closed; err != nil {
		c.beWaryOf(err)
		c.life.Lose(explain(err))
	} else {
		c.life.Lose(net.ErrClosed)
	}
}

// beWaryOf looks for the errors with which the broker ends a whole connection over one request or delivery. It does not
// say whose, and that would come again, so all who were on the connection stop sharing.
func (c *client) beWaryOf(err error) {
	if replyCode(err) >= amqp091.FrameError {
		c.alone.Store(true)
	}
}

// use makes a call on the channel, unless the client has ended.
func (c *client) use(call func() error) error {
	c.calls.Lock()
	defer c.calls.Unlock()
	if err := c.life.Cause(); err != nil {
		return err
	}
	return call()
}

// request is use for a call that waits for the broker. The library's calls take no context, so they are left to finish.
func (c *client) request(ctx context.Context, call func() error) error {
	answer := make(chan error, 1)
	go func() { answer <- c.use(call) }()
	refusal, err := nodes.During(ctx, c.life, answer)
	return cmp.Or(err, refusal)
}

// failure says why a call on the channel failed, which the library's own error seldom does.
func (c *client) failure(ctx context.Context) error {
	_, err := nodes.During[any](ctx, c.life, nil)
	return err
}

// Close says goodbye, so that the broker has read all that was written before it.
func (c *client) Close() error {
	c.closing.Do(func() {
		c.life.End()
		c.conn.watchBlocks(c, nil)
		ctx, cancel := context.WithTimeout(context.Background(), nodes.CloseTimeout)
		defer cancel()
		parted := make(chan bool, 1)
		go func() { parted <- c.part() }()
		select {
		case c.parted = <-parted:
		case <-ctx.Done():
			c.conn.retired.Store(true) // the goodbye is still on its way, and others may be using the connection
		}
		if c.seat.Leave() {
			c.conn.closeBy(ctx)
		}
	})
	return nil
}

// part closes the channel, which hands back what was not acknowledged, and tells whether the broker said so.
func (c *client) part() (confirmed bool) {
	c.calls.Lock()
	defer c.calls.Unlock()
	if c.channel == nil {
		return true
	}
	defer c.stopListening()
	confirmed = !c.channel.IsClosed() && c.channel.Close() == nil || replyCode(c.life.Cause()) != 0
	// Left to go with the connection, it would meanwhile refuse messages that are meant for other queues as well.
	if c.privateQueue != "" {
		_ = c.conn.ask(func(channel *amqp091.Channel) error {
			_, err := channel.QueueDelete(c.privateQueue, false, false, false)
			return err
		})
		c.conn.claims.Delete(c.privateQueue)
	}
	return confirmed
}
