package kafka

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"flowbridge/internal/envelope"
	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
)

func TestNullEmptyAndRepeatsStayDistinct(t *testing.T) {
	from := newRig(t)
	to := *from
	to.topic = nodetest.Name()
	from.create(1)
	headers := []kgo.RecordHeader{
		{Key: "a", Value: []byte("x,y={z}")}, {Key: "b", Value: []byte{0xFF, 0, 0x80}}, {Key: "k", Value: []byte("1")}, {Key: "k", Value: []byte("2")},
		{Key: "null"}, {Key: "empty", Value: []byte{}},
	}
	var sent []*kgo.Record
	forms := [][]byte{nil, {}, []byte("null"), {0xFF, 0}, []byte(from.topic)}
	for _, key := range forms {
		for _, value := range forms {
			sent = append(sent, &kgo.Record{Key: key, Value: value, Headers: headers, Timestamp: time.Now().Add(-time.Hour).Truncate(time.Millisecond)})
		}
	}
	from.write(sent...)
	sink := to.sink("kafka: {keep_timestamp: true}")
	for _, m := range from.source("").Consume(len(sent)) {
		stored, err := envelope.Append(nil, m) // as a parked message or a dead letter would be
		testbroker.Must(t, err)
		m, err = envelope.Parse(stored)
		testbroker.Must(t, err)
		sink.Confirmed(m)
	}
	headers = append(headers, kgo.RecordHeader{Key: message.HopsProperty, Value: []byte("1")})
	for i, got := range to.read(len(sent)) {
		if !reflect.DeepEqual([]any{got.Key, got.Value, got.Headers}, []any{sent[i].Key, sent[i].Value, headers}) || !got.Timestamp.Equal(sent[i].Timestamp) {
			t.Errorf("%#v: %#v came as %#v: %#v, with %q at %s", sent[i].Key, sent[i].Value, got.Key, got.Value, got.Headers, got.Timestamp)
		}
	}
}

func TestAnOldMessageGetsItsFullRetention(t *testing.T) {
	r, m := newRig(t), nodetest.Text("old")
	m.Headers.Timestamp = time.Unix(1_000_000_000, 0)
	r.sink("").Confirmed(m)
	if at := r.read(1)[0].Timestamp; time.Since(at) > time.Hour {
		t.Errorf("the record's time is %s", at)
	}
}

func TestARejectedRecordBlamesNoOtherAndKeepsTheOrder(t *testing.T) {
	r, sent := newRig(t), nodetest.Numbered(12)
	r.create(1, "cleanup.policy", "compact", "max.message.bytes", "2000")
	for i, m := range sent {
		m.Headers.Key = fmt.Sprint(i)
	}
	sent[3].Headers.Key = "" // a compacted topic needs one
	sent[7].Body = make([]byte, 3000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent[7].Body)
	var want []string
	for i, d := range r.sink("").Deliver(sent...) {
		if kind, fails := map[int]nodes.FailureKind{3: nodes.KindRefusal, 7: nodes.KindBadMessage}[i]; nodes.KindOf(d.Err) != kind || fails == (d.Verdict == nodes.Confirmed) {
			t.Errorf("delivery %d has verdict %d and the error %v", i, d.Verdict, d.Err)
		} else if !fails {
			want = append(want, sent[i].Headers.Key)
		}
	}
	for i, got := range r.read(len(want)) {
		if string(got.Key) != want[i] {
			t.Errorf("record %d has the key %s, want %s", i, got.Key, want[i])
		}
	}
}

func TestARaisedSizeLimitIsFound(t *testing.T) {
	r, large := newRig(t), &message.Message{Body: make([]byte, 3000)}
	r.create(1, "max.message.bytes", "2000")
	sink := r.sink("")
	sink.Confirmed(nodetest.Text("small"))
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: r.topic,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "max.message.bytes", Value: new("5000")}},
	}}
	_, err := request.RequestWith(t.Context(), r.broker.Kafka(t))
	testbroker.Must(t, err)
	testbroker.Eventually(t, "the sink to ask for a new connection", func() bool {
		return nodes.KindOf(sink.Settle(t.Context(), sink.Batch(large))) == nodes.KindOutage
	})
	r.sink("").Confirmed(large)
}

func TestAMissingComputedTopicRefusesOnlyItsOwnMessages(t *testing.T) {
	r, sent := newRig(t), nodetest.Numbered(100)
	r.create(1)
	for i, m := range sent {
		m.Headers.Type = r.topic + []string{"", "-missing"}[i%2]
	}
	for i, d := range nodetest.OpenSink(t, r.PlanSink(t, `{connection: broker, topic: "{{ headers.type }}"}`)).Deliver(sent...) {
		if i%2 == 0 && d.Verdict != nodes.Confirmed || i%2 == 1 && nodes.KindOf(d.Err) != nodes.KindRefusal {
			t.Fatalf("delivery %d has verdict %d and the error %v", i, d.Verdict, d.Err)
		}
	}
}

func TestCutConnectionsRepeatNothing(t *testing.T) {
	r, sent := newRig(t), nodetest.Numbered(3)
	proxy := r.broker.KafkaProxy(t)
	r.Connection = fmt.Sprintf("%q", proxy.URL(testbroker.Kafka))
	sink, source := r.sink(""), r.source("")
	sink.Confirmed(sent[0])
	held := source.Take(1)

	proxy.StallReplies()
	batch, ended := sink.Batch(sent[1]), make(chan error)
	go func() { ended <- sink.Settle(t.Context(), batch) }()
	r.read(2) // Kafka has the record, and the sink cannot know
	proxy.Cut()
	proxy.Restore()
	testbroker.Must(t, nodetest.Await(t, "the write", ended))
	sink.Confirmed(sent[2])
	source.Finish(held)
	nodetest.SameBodies(t, source.Consume(2), sent[1:])

	proxy.Refuse()
	proxy.Cut()
	for _, lost := range []chan error{sink.Lost, source.Lost} {
		nodetest.ErrorSays(t, nodetest.Await(t, "Link.Lost", lost), "no broker answers")
	}
}

func TestADeletedTopicIsNoticed(t *testing.T) {
	r := newRig(t)
	r.Connection = fmt.Sprintf("{url: %s, heartbeat: 200ms}", r.Connection)
	source := r.source("")
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.Topics = []kmsg.DeleteTopicsRequestTopic{{Topic: &r.topic}}
	_, err := request.RequestWith(t.Context(), r.broker.Kafka(t))
	testbroker.Must(t, err)
	nodetest.ErrorSays(t, nodetest.Await(t, "Link.Lost", source.Lost), "does not exist")
}
