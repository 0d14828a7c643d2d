package rabbitrules

import (
	"errors"
	"sync"
	"time"

	"flowbridge/nodes"
)

// A source that has no Claim can learn only whether its queue has a consumer.

// stranded maps an identity to the time by which the broker will have dropped its connection.
var stranded sync.Map

var errStranded = errors.New("the queue has a consumer, which may be this flow's broken connection; waiting until the broker " +
	"must have dropped that. A flow that may declare a queue named flowbridge.source.* waits only when it has to")

// droppedWithin is by when RabbitMQ drops a silent connection, which takes between two and three of its heartbeats.
func droppedWithin(heartbeat time.Duration, inCluster bool) time.Duration {
	if inCluster {
		return max(missedWithin, droppedWithin(heartbeat, false))
	}
	return 3*heartbeat + time.Second
}

// Stranded notes that a source with no claim has left a connection whose end the broker did not confirm.
func Stranded(identity string, to *nodes.Connection, heartbeat time.Duration) {
	stranded.Store(identity, time.Now().Add(droppedWithin(heartbeat, len(to.Servers) > 1)))
}

// CheckNotStranded fails while a connection that was Stranded may still hold messages.
func CheckNotStranded(identity string, consumers func() (int, error)) error {
	if gone, found := stranded.Load(identity); found && time.Now().Before(gone.(time.Time)) {
		switch count, err := consumers(); {
		case err != nil:
			return err
		case count > 0:
			return errStranded
		}
	}
	stranded.Delete(identity)
	return nil
}
