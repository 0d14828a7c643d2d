package amqp

import (
	"errors"
	"io"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/nodes"
)

// A brokerError is an amqp091.Error in plainer words.
type brokerError struct{ cause *amqp091.Error }

func (e brokerError) Unwrap() error { return e.cause }

func (e brokerError) Error() string {
	switch {
	case e.cause.Server:
		return "the broker said: " + e.cause.Reason
	case e.cause.Reason == io.EOF.Error():
		return "the broker closed the connection"
	}
	return "the connection broke: " + e.cause.Reason
}

func explain(err error) error {
	cause, ok := errors.AsType[*amqp091.Error](err)
	switch {
	case !ok:
		return err
	case cause.Code == amqp091.ConnectionForced:
		return nodes.Outage(brokerError{cause})
	}
	return brokerError{cause}
}

// replyCode returns the code that the broker answered with, or 0.
func replyCode(err error) int {
	if cause, ok := errors.AsType[*amqp091.Error](err); ok && cause.Server {
		return cause.Code
	}
	return 0
}
