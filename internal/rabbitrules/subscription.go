// Package rabbitrules holds what the connectors that reach RabbitMQ must do alike,
// so that a flow can move from one protocol to another.
package rabbitrules

import (
	"crypto/sha256"
	"fmt"
)

// A durable subscription is a queue that is bound to its topic, and to none that it had before.
//
// Bindings cannot be listed, so the topic is bound by way of a fanout exchange of the queue's own:
// deleting that removes the old binding and keeps the waiting messages. It must be deleted only when
// the topic has changed, or messages would be missed. The broker tells so by refusing a declaration
// whose alternate-exchange differs, so that argument, which a bound fanout exchange never uses,
// holds a digest of the topic.

// Fanout names a subscription's exchange. The suffix keeps an exchange of the user's,
// which may be named like a queue, from being taken for it and deleted.
func Fanout(queue string) string { return queue + ".flowbridge-subscription" }

// FanoutArguments are those of the exchange, which is durable and internal.
func FanoutArguments(queue, topicExchange, topic string) map[string]any {
	digest := sha256.Sum256([]byte(topicExchange + "\x00" + topic))
	return map[string]any{"alternate-exchange": fmt.Sprintf("%.50s.%x", queue, digest[:8])}
}
