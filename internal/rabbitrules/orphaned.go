package rabbitrules

import (
	"fmt"
	"sync"
	"time"
)

// A cluster keeps the exclusive queues of a dead node until that node is back, so a claim there is an orphan that
// stays locked. From the moment that it misses the node, the cluster has taken back the messages of the node's
// consumers, and rejects what is sent to the orphan. The source then abandons it for a queue with the next name.

// missedWithin covers the 75 s in which a cluster misses a silent node, with its default net_ticktime.
const missedWithin = 90 * time.Second

// These map an identity to the time since which its claim has seemed an orphan, and to how many it has abandoned.
var orphaned, abandoned sync.Map

// ClaimQueue names the queue that is to hold an identity.
func ClaimQueue(identity string) string {
	if count, found := abandoned.Load(identity); found {
		return fmt.Sprintf("%s.%d", identity, count)
	}
	return identity
}

// Abandon gives up on the ClaimQueue, whose holder has no messages.
func Abandon(identity string) {
	count, _ := abandoned.LoadOrStore(identity, 0)
	abandoned.Store(identity, count.(int)+1)
	NotOrphaned(identity)
}

// LongOrphaned notes that a claim seems an orphan, and tells whether it has for so long that its holder's
// messages must be back. That serves where the node is silent, or the source cannot see a rejection.
func LongOrphaned(identity string, heartbeat time.Duration) bool {
	since, _ := orphaned.LoadOrStore(identity, time.Now())
	return time.Since(since.(time.Time)) > droppedWithin(heartbeat, true)
}

// NotOrphaned notes that a claim was had, or that its holder has answered.
func NotOrphaned(identity string) { orphaned.Delete(identity) }
