package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"flowbridge/nodes"
)

// slowConfirm is how long a write may take before status says so.
const slowConfirm = 5 * time.Second

// A sink writes one batch at a time. When Kafka rejects a record, the library fails
// all that it holds for that partition; with nothing else under way, those can be
// sent again before any later one.
type sink struct {
	*cluster
	settings SinkSettings
	fixed    bool
	// limits holds the batch limit of each topic that is known to exist.
	limits sync.Map
}

func openSink(ctx context.Context, e nodes.Endpoint, topic string, link nodes.Link) (nodes.Sink, error) {
	s := &sink{cluster: newCluster(link), settings: *e.Own.(*SinkSettings), fixed: topic != ""}
	// The library's defaults are idempotent writes, acks from all replicas, and Java's partitioner.
	err := s.connect(ctx, e, topic, kgo.ManualFlushing(), kgo.MaxBufferedRecords(1<<30), kgo.ProducerBatchMaxBytesFn(s.limitOf))
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *sink) limitOf(topic string) int32 {
	if limit, known := s.limits.Load(topic); known {
		return limit.(int32)
	}
	return usualBatchLimit
}

func (s *sink) Send(ctx context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	slow := time.AfterFunc(slowConfirm, func() {
		s.link.Blocked("Kafka is slow to confirm; a partition may have no leader, or too few replicas in sync")
	})
	defer func() {
		if !slow.Stop() {
			s.link.Blocked("")
		}
	}()
	err := s.findTopics(ctx, batch)
	if err == nil {
		err = s.write(ctx, batch)
	}
	if err != nil {
		return nil, s.life.Explain(nodes.Outage(err))
	}
	return nil, nil
}

// findTopics refuses the deliveries whose computed topic is missing.
func (s *sink) findTopics(ctx context.Context, batch []nodes.Delivery) error {
	outcomes := map[string]error{}
	for i := range batch {
		topic := batch[i].Address.Name
		err, seen := outcomes[topic]
		if !seen {
			err = s.learn(ctx, topic)
			outcomes[topic] = err
		}
		if errors.Is(err, errNoTopic) && !s.fixed {
			batch[i].Fail(nodes.Refusal(err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) learn(ctx context.Context, topic string) error {
	if _, known := s.limits.Load(topic); known {
		return nil
	}
	if _, err := s.findTopic(ctx, topic); err != nil {
		return err
	}
	limit, err := s.batchLimit(ctx, topic)
	if err == nil {
		s.limits.Store(topic, limit)
	}
	return err
}

// write gives a verdict to each delivery that has none.
func (s *sink) write(ctx context.Context, batch []nodes.Delivery) error {
	failures, err := s.produce(ctx, batch)
	if err != nil {
		return err
	}
	for i, failure := range failures {
		d := &batch[i]
		switch {
		case failure == nil:
		case !isTooLarge(failure) && !isRejected(failure) && (s.fixed || !errors.Is(failure, kerr.TopicAuthorizationFailed)):
			return fmt.Errorf("cannot write to the topic %s: %w", d.Address.Name, failure)
		case len(batch) > 1: // it may only have travelled with the culprit
			if err := s.write(ctx, batch[i:i+1]); err != nil {
				return err
			}
		case isTooLarge(failure):
			if limit, err := s.batchLimit(ctx, d.Address.Name); err != nil || limit != s.limitOf(d.Address.Name) { // the library reads it once
				return cmp.Or(err, fmt.Errorf("the topic %s has another max.message.bytes now", d.Address.Name))
			}
			d.Fail(nodes.BadMessage(fmt.Errorf("the topic %s takes records of up to %d bytes (max.message.bytes): %w", d.Address.Name, s.limitOf(d.Address.Name), failure)))
		default:
			d.Fail(nodes.Refusal(fmt.Errorf("the topic %s rejects the record: %w", d.Address.Name, failure)))
		}
	}
	return nil
}

func isTooLarge(err error) bool { return isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge) }

func isRejected(err error) bool { return isAny(err, kerr.InvalidRecord, kerr.InvalidTimestamp) }

// produce confirms the deliveries that Kafka takes, and lists its errors for the others.
func (s *sink) produce(ctx context.Context, batch []nodes.Delivery) ([]error, error) {
	type outcome struct {
		index int
		err   error
	}
	outcomes, sent := make(chan outcome, len(batch)), 0
	for i := range batch {
		d := &batch[i]
		if d.Verdict != nodes.InDoubt {
			continue
		}
		record, err := toRecord(d.Message, d.Address.Name, s.settings)
		if err != nil {
			d.Fail(nodes.BadMessage(err))
			continue
		}
		s.Produce(s.life, record, func(_ *kgo.Record, err error) { outcomes <- outcome{i, err} })
		sent++
	}
	ctx, release := s.life.Bound(ctx)
	defer release()
	err := s.Flush(ctx)
	if err != nil {
		sent = len(outcomes)
	}
	failures := make([]error, len(batch))
	for range sent {
		o := <-outcomes
		if failures[o.index] = o.err; o.err == nil {
			batch[o.index].Confirm()
		}
	}
	return failures, err
}

func (s *sink) Close() error {
	s.close()
	return nil
}
