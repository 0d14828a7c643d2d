package amqp10

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"flowbridge/internal/rabbitrules"
	"flowbridge/nodes"
)

// fenceOnRabbit claims the identity as an exclusive queue, since RabbitMQ lets any number of connections have one container id.
func (s *subscription) fenceOnRabbit(ctx context.Context, c *client, identity string) error {
	heartbeat := cmp.Or(2*c.socket.idleTimeout, time.Minute) // RabbitMQ asks for half of its own
	had, err := rabbitrules.Claim{
		Identity: identity, Heartbeat: heartbeat,
		Consumers: func() (int, error) { return c.consumers(ctx, s.rabbitQueue()) },
		Look:      func(ctx context.Context, queue string) { _, _ = c.consumers(ctx, queue) },
		Bounces:   func(queue string) bool { return c.bounces(ctx, queue) },
		Declare: func(queue string) (bool, error) {
			if !s.Declare {
				return false, nil
			}
			return c.claim(ctx, queue)
		},
	}.Take(ctx)
	if err == nil && !had {
		c.stranded = func() { rabbitrules.Stranded(identity, s.Connection, heartbeat) }
	}
	return err
}

func (c *client) claim(ctx context.Context, queue string) (bool, error) {
	switch err := c.declarePrivateQueue(ctx, queue); {
	case err == nil:
		return true, nil
	case strings.Contains(err.Error(), "cannot obtain exclusive access"):
		return false, nodes.ErrIdentityInUse
	case refusedWith(err) != amqp.ErrCondUnauthorizedAccess && refusedWith(err) != statusForbidden:
		return false, err
	}
	return false, nil
}

func (c *client) bounces(ctx context.Context, queue string) bool {
	ctx, cancel := context.WithTimeout(ctx, rabbitrules.AnswerTime)
	defer cancel()
	session, err := c.conn.NewSession(ctx, nil) // a refusal may end it
	if err != nil {
		return false
	}
	defer session.Close(ctx)
	sender, err := session.NewSender(ctx, rabbitQueues+pathEscape(queue), nil)
	if err != nil {
		return false
	}
	receipt, err := sender.SendWithReceipt(ctx, amqp.NewMessage([]byte{}), nil)
	if err != nil {
		return false
	}
	outcome, _ := receipt.Wait(ctx)
	_, rejected := outcome.(*amqp.StateRejected)
	return rejected
}

// noteStranded takes the error with which the session failed to end.
func (c *client) noteStranded(err error) {
	if _, brokerEndedIt := errors.AsType[*amqp.Error](err); !brokerEndedIt {
		c.stranded()
	}
}
