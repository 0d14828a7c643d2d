package rabbitrules

import (
	"sync"
	"time"
)

// A cluster keeps the exclusive queues of a dead node until that node is back, so a claim there is an orphan that
// stays locked. From the moment that it misses the node, the cluster has taken back the messages of the node's
// consumers, and rejects what is sent to the orphan. The source may then read without a claim.

// missedWithin covers the 75 s in which a cluster misses a silent node, with its default net_ticktime.
const missedWithin = 90 * time.Second

// orphaned maps an identity to the time since which its claim has seemed an orphan.
var orphaned sync.Map

// LongOrphaned notes that a claim seems an orphan, and tells whether it has for so long that its holder's
// messages must be back. That serves where the node is silent, or the source cannot see a rejection.
func LongOrphaned(identity string, heartbeat time.Duration) bool {
	since, _ := orphaned.LoadOrStore(identity, time.Now())
	return time.Since(since.(time.Time)) > max(missedWithin, droppedWithin(heartbeat))
}

// NotOrphaned notes that a claim was had, or that its holder has answered.
func NotOrphaned(identity string) { orphaned.Delete(identity) }
