package amqp

import (
	"maps"
	"math"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
)

// bridge moves one message out of a queue, and returns it as the connector read it and as it arrived.
func (r *rabbit) bridge(from string) (*message.Message, amqp091.Delivery) {
	r.t.Helper()
	to := r.queue(nil)
	received := r.receive(r.source(fromQueue(from)), 1)[0]
	must(r.t, received.Err)
	must(r.t, r.send(r.sink(intoQueue(to)), nodes.Address{Name: to}, received.Message).Err)
	return received.Message, r.get(to)
}

func TestEveryFieldAndHeaderTypeIsKept(t *testing.T) {
	r := sharedRabbit(t)
	values := amqp091.Table{
		"null": nil, "bool": true, "int8": int8(-5), "uint8": uint8(200), "int16": int16(-300), "uint16": uint16(65000),
		"int32": int32(-42), "uint32": uint32(4000000000), "int64": int64(7), "float32": float32(2.5), "float64": 0.1,
		"decimal": amqp091.Decimal{Scale: 2, Value: -1250}, "time": time.Unix(1700000000, 0), "text": "é\xff", "empty": "",
		"bytes": []byte{255, 0, 128}, "list": []any{int64(1), "a", nil},
	}
	values["table"] = maps.Clone(values)
	sent := amqp091.Publishing{
		Headers: values, ContentType: "text/plain", ContentEncoding: "gzip", DeliveryMode: 2, Priority: 200,
		CorrelationId: "c", ReplyTo: "r", Expiration: "600000", MessageId: "m", Timestamp: time.Unix(1700000001, 0),
		Type: "t", UserId: testbroker.User, AppId: "a", Body: []byte{0, 255},
	}
	from := r.queue(nil)
	r.publish("", from, sent)
	_, d := r.bridge(from)

	if left, _ := strconv.Atoi(d.Expiration); left <= 480000 || left > 600000 {
		t.Errorf("the expiration is %q", d.Expiration)
	}
	sent.Headers[message.HopsProperty] = int32(1)
	expect(t, "message", amqp091.Publishing{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode,
		Priority: d.Priority, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: sent.Expiration,
		MessageId: d.MessageId, Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}, sent)
}

func TestADeadLetteredMessageKeepsItsHistory(t *testing.T) {
	r := sharedRabbit(t)
	dead := r.queue(nil)
	r.publish("", r.queue(amqp091.Table{"x-message-ttl": int32(0), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead}), numbered(1)...)
	original := r.get(dead)
	r.publish("", dead, amqp091.Publishing{Headers: original.Headers})
	_, d := r.bridge(dead)
	expect(t, "count", original.Headers["x-death"].([]any)[0].(amqp091.Table)["count"], any(int64(1)))
	expect(t, "x-death", d.Headers["x-death"], original.Headers["x-death"])
}

func TestPriorityZeroDiffersFromNone(t *testing.T) {
	r := sharedRabbit(t)
	q := r.queue(nil)
	to, from := r.sink(intoQueue(q)), r.source(fromQueue(q))
	for _, h := range []message.Headers{{}, {HasPriority: true}, {HasPriority: true, Priority: 1}, {HasPriority: true, ContentType: "a/b"}} {
		must(t, r.send(to, nodes.Address{Name: q}, &message.Message{Headers: h, Body: make([]byte, 300_000)}).Err)
		got := r.receive(from, 1)[0].Message
		expect(t, "priority and size", []any{got.Headers.HasPriority, got.Headers.Priority, len(got.Body)}, []any{h.HasPriority, h.Priority, 300_000})
	}
}

func TestAnotherUsersIDTravelsInAHeader(t *testing.T) {
	r := sharedRabbit(t)
	r.connection.Username, r.connection.Password = testbroker.OtherUser, testbroker.OtherPassword
	from := r.queue(nil)
	r.publish("", from, amqp091.Publishing{UserId: testbroker.User})
	_, d := r.bridge(from)
	expect(t, "user ids", []any{d.UserId, d.Headers["flowbridge_user_id"]}, []any{"", testbroker.User})
}

func TestHeadersDoNotChangeTheRoute(t *testing.T) {
	r := sharedRabbit(t)
	from, to := r.queue(nil), r.queue(nil)
	must(t, r.far.QueueBind(to, "eu/orders", "amq.direct", false, nil))
	must(t, r.far.QueueBind(from, from, "amq.direct", false, nil))
	r.publish("", from, amqp091.Publishing{Headers: amqp091.Table{"destination": from, "CC": []any{from}}})
	src := r.source(fromQueue(from))
	m := r.receive(src, 1)[0].Message
	must(t, src.Close())

	must(t, r.send(r.sink(&target{kind: toExchange}), nodes.Address{Name: "amq.direct", Key: "eu/orders"}, m).Err)
	testbroker.Eventually(t, "the original to be handed back", func() bool { return r.depth(from) > 0 })
	expect(t, "copies in the source and the target", []int{r.depth(from), r.depth(to)}, []int{1, 1})
}

func TestValuesThatWouldEndTheConnectionCostOnlyTheirMessage(t *testing.T) {
	r := sharedRabbit(t)
	q, long := r.queue(nil), strings.Repeat("x", 256)
	to := r.sink(&target{})
	property := func(name string, value any) message.Message {
		return message.Message{Properties: message.Properties{{Name: name, Value: value}}}
	}
	for cause, m := range map[string]message.Message{
		"correlation_id": {Headers: message.Headers{CorrelationID: long}},
		"header name":    property(long, "v"),
		"frame_max":      property("big", strings.Repeat("x", 200_000)),
		"8192 items":     property("wide", make([]any, maxTableItems+1)),
		"32 deep":        property("deep", nested(maxTableDepth+1)),
		"vendor.CC":      {TargetVendor: message.Properties{{Name: "CC", Value: int64(1)}}},
		"expired":        {Headers: message.Headers{Expires: time.Now().Add(-time.Second)}},
		"reply_to":       {Headers: message.Headers{ReplyTo: directReplyTo}},
	} {
		d := r.send(to, nodes.Address{Name: q}, &m)
		expect(t, cause, outcome(d), "bad message")
		expectError(t, d.Err, cause)
	}
	expect(t, "a long key", outcome(r.send(to, nodes.Address{Name: long}, text(""))), "bad message")

	for name, m := range map[string]message.Message{
		"longest id":   {Headers: message.Headers{CorrelationID: long[1:]}},
		"far expiry":   {Headers: message.Headers{Expires: time.Now().AddDate(500, 0, 0)}},
		"old time":     {Headers: message.Headers{Timestamp: time.Unix(-5, 0)}},
		"NaN":          property("f", math.NaN()),
		"widest":       property("wide", make([]any, maxTableItems)),
		"deepest":      property("deep", nested(maxTableDepth)),
		"largest":      property("big", strings.Repeat("x", 130_950)),
		"text x-death": property("x-death", "not a list"),
		"odd x-death":  property("x-death", []any{map[string]any{"count": "x"}, int64(1)}),
	} {
		expect(t, name, outcome(r.send(to, nodes.Address{Name: q}, &m)), "confirmed")
		r.get(q)
		expect(t, name+", unroutable", outcome(r.send(to, nodes.Address{Name: q + ".missing"}, &m)), "refusal")
	}
}

func TestATableThatTheLibraryCannotReadIsReceived(t *testing.T) {
	r := sharedRabbit(t)
	q := r.queue(nil)
	wide, deep := make([]any, maxTableItems+8), nested(maxTableDepth+8)
	r.publish("", q, amqp091.Publishing{Headers: amqp091.Table{"v": wide}}, amqp091.Publishing{Headers: amqp091.Table{"v": deep}})
	for i, received := range r.receive(r.source(fromQueue(q)), 2) {
		// cmp takes exponential time over deep lists.
		if got, _ := received.Message.Properties.Get("v"); !reflect.DeepEqual(got, []any{wide, deep}[i]) {
			t.Errorf("message %d has %.100v", i, got)
		}
	}
}
