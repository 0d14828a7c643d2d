package kafka

import (
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
)

func partitionOf(r nodes.Received) int32 { return r.Receipt.(receipt).claim.partition }

func TestCommitsNeverGoBackOrAheadAcrossARebalance(t *testing.T) {
	r := newRig(t)
	r.create(2)
	for partition := range int32(2) {
		r.write(&kgo.Record{Partition: partition}, &kgo.Record{Partition: partition}, &kgo.Record{Partition: partition})
	}
	group := "kafka: {group: " + r.topic + "}"
	slow := r.source(group)
	held := slow.Take(6)

	// The newcomer gets one partition, with all that the slow member has not finished.
	newcomer := r.source(group)
	again := newcomer.Take(3)
	moved := partitionOf(again[0])
	newcomer.Finish(again[:2])
	expect := func(kept int64) {
		t.Helper()
		if got, want := r.committed(r.topic), (map[int32]int64{moved: 2, 1 - moved: kept}); !maps.Equal(got, want) {
			t.Fatalf("the offsets are %v, want %v", got, want)
		}
	}
	for offset := range int64(3) {
		var both []nodes.Received
		for _, h := range held {
			if h.Receipt.(receipt).offset == offset {
				both = append(both, h)
			}
		}
		slow.Finish(both)
		expect(offset + 1)
	}

	// When the partition comes back, its unfinished record comes with it.
	newcomer.Stop()
	if last := slow.Take(1)[0]; partitionOf(last) != moved || last.Receipt.(receipt).offset != 2 {
		t.Errorf("got %v", last.Message.Vendor)
	}
}

func TestARebalanceWaitsForWhatIsInFlight(t *testing.T) {
	r := newRig(t)
	r.create(2)
	r.write(&kgo.Record{Partition: 0}, &kgo.Record{Partition: 1})
	first, second := r.source(""), r.source("")
	held := first.Take(2)
	_, _ = second.Next(nodetest.Within(t, 2*time.Second), 1) // it joins, and the first hears of that within a second
	first.Finish(held)
	r.write(&kgo.Record{Partition: 0, Value: []byte("new")}, &kgo.Record{Partition: 1, Value: []byte("new")})
	first.Stop()
	if got := second.Consume(1)[0]; string(got.Body) != "new" {
		t.Errorf("a finished record came again: %v", got.Vendor)
	}
}

func TestANewGroupStartsAtTheOldestRecord(t *testing.T) {
	r := newRig(t)
	r.sink("").Confirmed(nodetest.Text("old"))
	if got := r.source("").Consume(1)[0]; string(got.Body) != "old" || r.committed("flowbridge.test." + r.topic)[0] != 1 {
		t.Errorf("got %q, or the default group has not committed it", got.Body)
	}
}

func TestRecordsDeletedUnreadAreNoticed(t *testing.T) {
	r := newRig(t)
	r.create(1)
	deleteUpTo := func(offset int64) {
		request := kmsg.NewPtrDeleteRecordsRequest()
		request.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: r.topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}}}
		_, err := request.RequestWith(t.Context(), r.broker.Kafka(t))
		testbroker.Must(t, err)
	}
	r.sink("").Confirmed(nodetest.Numbered(5)...)
	for _, c := range []struct {
		oldest  int64
		notices int
	}{{1, 0}, {2, 0}, {4, 1}} { // a new group, one that has missed nothing, and one that has
		deleteUpTo(c.oldest)
		source := r.source("")
		source.Consume(1)
		if source.Stop(); len(source.Notices) != c.notices {
			t.Errorf("with the oldest record at %d, there are %d notices", c.oldest, len(source.Notices))
		}
	}
}

func TestABacklogStaysInKafka(t *testing.T) {
	r := newRig(t)
	r.create(4)
	records := make([]*kgo.Record, 400)
	for i := range records {
		records[i] = &kgo.Record{Partition: int32(i % 4), Value: make([]byte, 100_000)}
	}
	r.write(records...)
	s := r.source("")
	s.Take(1)
	time.Sleep(time.Second) // in which it must not fetch on
	if ahead := s.Source.(*source).BufferedFetchBytes(); ahead > fetchBytes {
		t.Errorf("%d bytes were fetched ahead", ahead)
	}
}

func TestAbortedTransactionsAreNotRead(t *testing.T) {
	r := newRig(t)
	r.create(1)
	client := r.broker.Kafka(t, kgo.TransactionalID(r.topic), kgo.DefaultProduceTopic(r.topic))
	testbroker.Must(t, client.BeginTransaction())
	testbroker.Must(t, client.ProduceSync(t.Context(), kgo.StringRecord("aborted")).FirstErr())
	testbroker.Must(t, client.EndTransaction(t.Context(), kgo.TryAbort))
	r.write(kgo.StringRecord("real"))
	if got := r.source("").Consume(1)[0]; string(got.Body) != "real" {
		t.Errorf("got %q", got.Body)
	}
}
