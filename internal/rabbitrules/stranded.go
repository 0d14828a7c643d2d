package rabbitrules

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

// A source keeps its order by claiming its Link.Identity as an exclusive queue, which its next
// connection cannot have until the broker has dropped the last. This file is for a source that
// may declare no such queue. All that it can learn is whether its queue has a consumer.

// stranded maps an identity to the time by which the broker will have dropped its connection.
var stranded sync.Map

var errStranded = errors.New("the queue has a consumer, which may be this flow's broken connection; waiting until the broker " +
	"must have dropped that. A flow that may declare a queue named flowbridge.source.* waits only when it has to")

// Stranded notes that a source has left a connection whose end the broker did not confirm.
// RabbitMQ drops one that is silent for between two and three of its heartbeats.
func Stranded(identity string, heartbeat time.Duration) {
	stranded.Store(identity, time.Now().Add(3*heartbeat+time.Second))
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

// ExplainQueueLimit owns up to the claims, which count against a broker's limit of queues.
func ExplainQueueLimit(err error) error {
	if !strings.Contains(err.Error(), "queue limit") {
		return err
	}
	return fmt.Errorf("%w; raise the limit, or give sources `declare: false`: each of the others holds a queue named flowbridge.source.*", err)
}
