package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"flowbridge/nodes"
)

const (
	// fetchBytes bounds what each broker sends ahead.
	fetchBytes = 2 << 20
	// shortestSession is the least that brokers allow by default.
	shortestSession = 6 * time.Second
	// handoverGrace is how long a rebalance waits for the records in flight, so
	// that a partition's next owner need not repeat them.
	handoverGrace = 5 * time.Second
)

// A source is one member of a consumer group.
type source struct {
	*cluster
	topic       string
	join        sync.Once
	exactlyOnce bool
	// leaving ends the wait for a handover.
	leaving context.Context
	leave   context.CancelFunc

	// claims is used only in polls and in the group's callbacks, which the library keeps apart.
	claims map[int32]*claim
	// next has the offset that each partition goes on from, where that is known.
	next sync.Map
	// committing keeps a claim from ending while its offset is on the way to the broker.
	committing sync.Mutex
	committed  chan struct{}
}

// A claim is one spell of owning a partition. Its records may be committed only
// while it lasts: later, the offset could undo or pass the next owner's work.
type claim struct {
	partition  int32
	unfinished atomic.Int64
	ended      bool
}

type receipt struct {
	claim  *claim
	offset int64
	epoch  int32
}

func openSource(ctx context.Context, e nodes.Endpoint, topic, group string, link nodes.Link) (nodes.Source, error) {
	s := &source{
		cluster: newCluster(link), topic: topic, exactlyOnce: e.ExactlyOnce,
		claims: map[int32]*claim{}, committed: make(chan struct{}, 1),
	}
	s.leaving, s.leave = context.WithCancel(s.life)
	err := s.connect(ctx, e, topic,
		kgo.ConsumerGroup(group), kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.SessionTimeout(max(e.Connection.Heartbeat, shortestSession)), kgo.HeartbeatInterval(time.Second),
		kgo.FetchMaxBytes(fetchBytes), kgo.MaxDecompressBatchBytes(maxRequest),
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(), kgo.OnPartitionsRevoked(s.handOver), kgo.OnPartitionsLost(s.expelled),
		kgo.OnOffsetsFetched(s.resume))
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *source) Receive(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	s.join.Do(func() { s.AddConsumeTopics(s.topic) })
	polling, release := s.life.Bound(ctx)
	defer release()
	for len(batch) == 0 {
		if polling.Err() != nil {
			return nil, s.life.Explain(polling.Err())
		}
		var err error
		if batch, err = s.poll(polling, batch); err != nil {
			return nil, s.life.Explain(nodes.Outage(fmt.Errorf("cannot read the topic %s: %w", s.topic, err)))
		}
	}
	return batch, nil
}

func (s *source) poll(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	fetches := s.PollRecords(ctx, cap(batch))
	defer s.AllowRebalance()
	for _, failed := range fetches.Errors() {
		if _, lost := errors.AsType[*kgo.ErrDataLoss](failed.Err); lost {
			s.link.Notice("Kafka lost records that it had already served; check min.insync.replicas and unclean leader election")
		} else if !errors.Is(failed.Err, ctx.Err()) {
			return nil, failed.Err
		}
	}
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if len(p.Records) > 0 {
			batch = s.take(p.FetchPartition, batch)
		}
	})
	return batch, nil
}

func (s *source) take(p kgo.FetchPartition, batch []nodes.Received) []nodes.Received {
	// The library skips to the oldest record that is left, and says nothing.
	if expected, known := s.next.Swap(p.Partition, p.Records[len(p.Records)-1].Offset+1); known && expected.(int64) >= 0 && expected.(int64) < p.LogStartOffset {
		s.link.Notice("Kafka deleted records past the point that this group had read to; raise the topic's retention")
	}
	c := s.claims[p.Partition]
	if c == nil {
		c = &claim{partition: p.Partition}
		s.claims[p.Partition] = c
	}
	c.unfinished.Add(int64(len(p.Records)))
	for _, r := range p.Records {
		batch = append(batch, nodes.Received{Message: toMessage(r), Receipt: receipt{c, r.Offset, r.LeaderEpoch}})
	}
	return batch
}

// resume hears the group's offsets for newly given partitions. One with none has -1.
func (s *source) resume(_ context.Context, _ *kgo.Client, committed *kmsg.OffsetFetchResponse) error {
	for _, topic := range committed.Topics {
		for _, p := range topic.Partitions {
			s.next.Store(p.Partition, p.Offset)
		}
	}
	return nil
}

// Ack waits for the commit, so that a crash repeats no more than was in flight.
func (s *source) Ack(ctx context.Context, acks []nodes.Ack) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	newest := map[*claim]receipt{}
	for _, ack := range acks {
		r := ack.Receipt.(receipt)
		r.claim.unfinished.Add(-1)
		newest[r.claim] = r
	}
	defer nodes.Wake(s.committed)
	var records []*kgo.Record
	for c, r := range newest {
		if !c.ended {
			records = append(records, &kgo.Record{Topic: s.topic, Partition: c.partition, Offset: r.offset, LeaderEpoch: r.epoch})
		}
	}
	if err := s.life.Cause(); err != nil || len(records) == 0 {
		return err
	}
	if err := s.CommitRecords(ctx, records...); err != nil {
		return s.life.Explain(nodes.Outage(fmt.Errorf("cannot commit offsets: %w", err)))
	}
	return nil
}

func (s *source) handOver(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	busy := func(partition int32) bool { c := s.claims[partition]; return c != nil && c.unfinished.Load() > 0 }
	grace, cancel := context.WithTimeout(s.leaving, handoverGrace)
	defer cancel()
	for grace.Err() == nil && slices.ContainsFunc(partitions[s.topic], busy) {
		select {
		case <-s.committed:
		case <-grace.Done():
		}
	}
	s.endClaims(partitions[s.topic], s.exactlyOnce) // there, no record may race its own redelivery
}

func (s *source) expelled(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	s.endClaims(partitions[s.topic], true)
}

// endClaims, if it must tell, reports unfinished records as a lost connection.
func (s *source) endClaims(partitions []int32, mustTell bool) {
	s.committing.Lock()
	defer s.committing.Unlock()
	for _, partition := range partitions {
		if c := s.claims[partition]; c != nil {
			c.ended = true
			delete(s.claims, partition)
			if mustTell && c.unfinished.Load() > 0 {
				s.life.Lose(nodes.Outage(errors.New("the group took a partition away while its records were in flight")))
			}
		}
	}
}

// Close leaves the group, so that the others need not wait for the session to end.
func (s *source) Close() error {
	s.leave()
	ctx, cancel := context.WithTimeout(s.life, time.Second)
	defer cancel()
	err := s.LeaveGroupContext(ctx)
	s.close()
	return err
}
