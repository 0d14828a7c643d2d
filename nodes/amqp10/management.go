package amqp10

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/Azure/go-amqp"

	"flowbridge/internal/rabbitrules"
	"flowbridge/nodes/amqp10/codec"
)

// rabbitManagement is the node that declares RabbitMQ's queues, exchanges and bindings.
const rabbitManagement = "/management"

// The node refuses with HTTP's statuses, which stand in for conditions.
const (
	statusForbidden amqp.ErrCond = "403"
	statusNotFound  amqp.ErrCond = "404"
	statusConflict  amqp.ErrCond = "409"
)

// declareQueue makes a durable queue, or one that ends with the connection.
func (c *client) declareQueue(ctx context.Context, name string, durable bool) error {
	if _, err := c.manage(ctx, "PUT", rabbitQueues+pathEscape(name), map[string]any{"durable": durable, "exclusive": !durable}); err != nil {
		return fmt.Errorf("cannot declare queue %s: %w", name, rabbitrules.ExplainQueueLimit(err))
	}
	return nil
}

func (c *client) declarePrivateQueue(ctx context.Context, name string) error {
	err := c.declareQueue(ctx, name, false)
	if err == nil {
		c.privateQueue = name
	}
	return err
}

// deletePrivateQueue may fail unnoticed, since the queue ends with the connection anyway.
func (c *client) deletePrivateQueue(ctx context.Context) {
	if c.privateQueue != "" {
		_ = c.deleteQueue(ctx, c.privateQueue)
		c.privateQueue = ""
	}
}

func (c *client) deleteQueue(ctx context.Context, name string) error {
	_, err := c.manage(ctx, "DELETE", rabbitQueues+pathEscape(name), nil)
	return err
}

func (c *client) deleteExchange(ctx context.Context, name string) error {
	_, err := c.manage(ctx, "DELETE", rabbitExchanges+pathEscape(name), nil)
	return err
}

// bind routes an exchange to a destination whose kind is "queue" or "exchange".
func (c *client) bind(ctx context.Context, exchange, key, kind, destination string) error {
	_, err := c.manage(ctx, "POST", "/bindings", map[string]any{
		"source": exchange, "destination_" + kind: destination, "binding_key": key, "arguments": map[string]any{},
	})
	return err
}

// consumers counts none for a queue that is missing.
func (c *client) consumers(ctx context.Context, queue string) (int, error) {
	answer, err := c.manage(ctx, "GET", rabbitQueues+pathEscape(queue), nil)
	if refusedWith(err) == statusNotFound {
		return 0, nil
	}
	state, _ := answer.(codec.Map)
	count, _ := state.Get("consumer_count").(uint32)
	return int(count), err
}

// manage makes one request of RabbitMQ's management node. The node fails a request that
// overtakes the credit for its answer, which go-amqp sends in its own time; that one is made again.
func (c *client) manage(ctx context.Context, method, path string, body any) (answer any, err error) {
	for range 5 {
		if answer, err = c.manageOnce(ctx, method, path, body); err == nil || !strings.Contains(err.Error(), "insufficient credit") {
			break
		}
	}
	return answer, err
}

// manageOnce sends one of HTTP's verbs on a pair of links. It has its own session, which a refusal may end.
func (c *client) manageOnce(ctx context.Context, method, path string, body any) (_ any, err error) {
	defer func() { err = explain(err) }()
	session, err := c.conn.NewSession(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer session.Close(ctx)
	paired := map[string]any{"paired": true}
	// Attaching the sender second gives the credit a round trip's start.
	answers, err := session.NewReceiver(ctx, rabbitManagement, &amqp.ReceiverOptions{
		Name: "management", Properties: paired, TargetAddress: rabbitManagement,
		RequestedSenderSettleMode: new(amqp.SenderSettleModeSettled), SettlementMode: new(amqp.ReceiverSettleModeFirst),
	})
	if err != nil {
		return nil, err
	}
	requests, err := session.NewSender(ctx, rabbitManagement, &amqp.SenderOptions{
		Name: "management", Properties: paired, SourceAddress: rabbitManagement,
		SettlementMode: new(amqp.SenderSettleModeSettled), RequestedReceiverSettleMode: new(amqp.ReceiverSettleModeFirst),
	})
	if err != nil {
		return nil, err
	}
	request := sections{
		properties: []any{messageIDField: "1", toField: path, subjectField: method, replyToField: "$me"},
		bodyKind:   valueSection, body: body,
	}
	encoded, err := request.encode(nil)
	if err != nil {
		return nil, err
	}
	if err = requests.Send(ctx, verbatim(encoded), nil); err != nil {
		return nil, err
	}
	received, err := answers.Receive(ctx, nil)
	if err != nil {
		return nil, err
	}
	answer, err := decodeSections(bytes.Join(received.Data, nil))
	if status, _ := codec.Field[string](answer.properties, subjectField); err == nil && !strings.HasPrefix(status, "2") {
		return nil, &brokerError{condition: amqp.ErrCond(status), description: fmt.Sprint(answer.body)}
	}
	return answer.body, err
}
