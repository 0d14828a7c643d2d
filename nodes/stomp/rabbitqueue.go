package stomp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"flowbridge/internal/stompclient"
	"flowbridge/nodes"
)

// RabbitMQ gives a receipt for a message to a missing queue, and drops it. So a
// receipt counts only with proof that the queue was there, of which there are two.
//
// The cheap one is order. A message that goes nowhere is answered on the spot,
// so each batch ends with such a mark; a message that is answered later than the
// mark has waited for a queue. Failing that, the broker is asked.

// nowhere can never exist, since RabbitMQ keeps names that start with amq. for itself.
const nowhere = "/amq/queue/amq.flowbridge.nowhere"

// directReplies starts a reply_to that leads to a consumer, with no queue between.
const directReplies = "amq.rabbitmq.reply-to."

func (s *sink) doubtsReceipts(to nodes.Destination) bool {
	return s.dialect == rabbitMQ && isQueue(to) && !s.dialer.settings.TrustReceipts && !strings.HasPrefix(to.Name, directReplies)
}

func (s *sink) markRouting(f *flight) {
	if slices.ContainsFunc(f.sent, func(d sent) bool { return s.doubtsReceipts(d.to) }) {
		f.Start("SEND")
		f.Header("destination", nowhere)
		f.AskMark()
		_ = f.End(nil) // nothing in it can be wrong
	}
}

// findQueues tells whether the queues of a batch exist, as far as it can find out.
func (s *sink) findQueues(ctx context.Context, f *flight, mayAsk bool) (map[string]bool, error) {
	if s.dialect != rabbitMQ {
		return nil, nil
	}
	exists := map[string]bool{}
	for i, d := range slices.Backward(f.sent) {
		if !exists[d.to.Name] && s.doubtsReceipts(d.to) && f.Overtaken(i) {
			exists[d.to.Name] = true
		}
	}
	for _, d := range f.sent {
		if _, known := exists[d.to.Name]; !known && mayAsk && s.doubtsReceipts(d.to) {
			found, err := s.queueExists(ctx, d.to.Name)
			if err != nil {
				return exists, nodes.Outage(err)
			}
			exists[d.to.Name] = found
		}
	}
	return exists, nil
}

// queueExists subscribes in a way that only a stream allows. Any other queue says
// no before it delivers anything, and how it says no gives the answer.
func (s *session) queueExists(ctx context.Context, name string) (exists bool, err error) {
	err = s.aside(ctx, func(ctx context.Context, conn *stompclient.Conn) error {
		err := visit(ctx, conn, s.address(nodes.Queue.Named(name)), header{Name: "x-stream-offset", Value: "next"})
		exists = err == nil || says(err, "precondition_failed - ", "resource_locked - ", "in exclusive use")
		switch {
		case exists, says(err, "not_found - "):
			return nil
		case says(err, "access_refused - "):
			return fmt.Errorf("cannot tell whether queue %s exists, which RabbitMQ's receipts do not say: %w; "+
				"let the user read the queue, or use an amqp:// connection", name, err)
		}
		return err
	})
	return exists, err
}

// visit subscribes without taking more than one message, which goes back at Close.
func visit(ctx context.Context, conn *stompclient.Conn, address string, more ...header) error {
	return conn.Request(ctx, "SUBSCRIBE", append(more,
		header{Name: "destination", Value: address}, header{Name: "id", Value: "1"},
		header{Name: "ack", Value: "client"}, header{Name: "prefetch-count", Value: "1"})...)
}

// requireQueue declares a queue only if it is missing, so one that exists is used
// whatever its arguments.
func (s *session) requireQueue(ctx context.Context, name string, declare bool) error {
	exists, err := s.queueExists(ctx, name)
	switch {
	case exists || err != nil:
		return err
	case !declare:
		return fmt.Errorf("%w, and `declare` is false", missingQueue(name))
	}
	return s.aside(ctx, func(ctx context.Context, conn *stompclient.Conn) error {
		return visit(ctx, conn, strings.TrimPrefix(s.address(nodes.Queue.Named(name)), "/amq"))
	})
}

func missingQueue(name string) error { return fmt.Errorf("queue %s does not exist", name) }
