package amqp

import (
	"cmp"
	"context"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/rabbitrules"
	"flowbridge/nodes"
)

func (s *source) fence(ctx context.Context, identity string) error {
	had, err := rabbitrules.Claim{
		Identity: identity, Heartbeat: s.conn.Config.Heartbeat,
		Declare: func(queue string) (bool, error) {
			if !s.subscription.queue.declare {
				return false, nil
			}
			return s.claim(queue)
		},
		Look:    s.conn.lookAt,
		Bounces: func(queue string) bool { return bounces(ctx, s.subscription.connection, queue) },
		Consumers: func() (int, error) {
			state, err := s.state()
			return state.Consumers, err
		},
	}.Take(ctx)
	if !had {
		s.unclaimed = identity
	}
	return err
}

// claim holds a name for as long as the client lasts. It is false if the broker forbids the queue, or has too many.
func (c *client) claim(queue string) (bool, error) {
	if _, taken := c.conn.claims.LoadOrStore(queue, true); taken {
		return false, nodes.ErrIdentityInUse
	}
	err := c.conn.ask(func(channel *amqp091.Channel) error {
		_, err := channel.QueueDeclare(queue, false, false, true, false, nil)
		return err
	})
	if err == nil {
		c.privateQueue = queue
		return true, nil
	}
	c.conn.claims.Delete(queue)
	switch replyCode(err) {
	case amqp091.ResourceLocked:
		return false, nodes.ErrIdentityInUse
	case amqp091.AccessRefused, amqp091.PreconditionFailed:
		return false, nil
	}
	return false, err
}

// lookAt asks about a queue. A question with no answer keeps its channel, so the connection then takes no more clients.
func (c *connection) lookAt(ctx context.Context, queue string) {
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		_ = c.ask(func(channel *amqp091.Channel) error {
			_, err := channel.QueueDeclarePassive(queue, false, false, true, false, nil)
			return err
		})
	}()
	select {
	case <-answered:
	case <-ctx.Done():
		c.retired.Store(true)
	}
}

// bounces has a connection of its own, since an alarm blocks one that has published.
func bounces(ctx context.Context, to *nodes.Connection, queue string) bool {
	conn, err := dial(ctx, to)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, rabbitrules.AnswerTime)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.intake.Close() })
	defer func() { _ = conn.Close() }()
	channel, err := conn.Channel()
	if err != nil {
		return false
	}
	answer := make(confirmation, 1)
	conn.intake.listen(numberOf(channel), answer)
	if cmp.Or(channel.Confirm(false), channel.Publish("", queue, false, false, amqp091.Publishing{})) != nil {
		return false
	}
	select {
	case taken := <-answer:
		return !taken
	case <-ctx.Done():
		return false
	}
}

// A confirmation listens for whether one message was taken.
type confirmation chan bool

func (confirmation) admit(int) bool                     { return false }
func (confirmation) arrived(content)                    {}
func (confirmation) caughtUp()                          {}
func (c confirmation) answered(_ uint64, _, taken bool) { c <- taken }
