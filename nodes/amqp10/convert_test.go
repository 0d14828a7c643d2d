package amqp10

import (
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"flowbridge/internal/message"
	_ "flowbridge/internal/seeded"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
)

// In this file go-amqp's codec stands for the far end.

func expect[V any](t *testing.T, what string, got, want V) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func read(t *testing.T, b broker, sent *amqp.Message) *message.Message {
	t.Helper()
	encoded, _ := sent.MarshalBinary()
	m, err := b.incoming(encoded, "from")
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func written(t *testing.T, b broker, m *message.Message) *amqp.Message {
	t.Helper()
	var got amqp.Message
	encoded, err := b.outgoing(nil, m, nodes.Queue.Named("to"), "")
	if err == nil {
		err = got.UnmarshalBinary(encoded)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &got
}

func TestEveryKindOfBodyIsRead(t *testing.T) {
	typed := func(contentType, body string) *amqp.Message {
		return &amqp.Message{Properties: &amqp.MessageProperties{ContentType: &contentType}, Data: [][]byte{[]byte(body)}}
	}
	for _, c := range []struct {
		sent *amqp.Message
		want string
	}{
		{&amqp.Message{Value: "hi"}, "text hi"},
		{&amqp.Message{Data: [][]byte{[]byte("ab"), []byte("cd")}}, "bytes abcd"},
		{&amqp.Message{Value: []byte("ab")}, "bytes ab"},
		{&amqp.Message{Sequence: [][]any{{"a"}, {int32(1), true}}}, `stream ["a",1,true]`},
		{&amqp.Message{Value: []int32{1, 2}}, "stream [1,2]"},
		{&amqp.Message{Value: int64(7)}, "stream [7]"},
		{&amqp.Message{Value: map[any]any{int32(1): amqp.Symbol("s"), "u": amqp.UUID{15: 1}}}, `map {"1":"s","u":"00000000-0000-0000-0000-000000000001"}`},
		{&amqp.Message{Value: amqp.Null{}}, "none "},
		{&amqp.Message{Header: &amqp.MessageHeader{}}, "none "},
		{typed("application/json; charset=utf-8", "{}"), "text {}"},
		{typed("text/plain", "\xff"), "bytes \xff"},
		{typed(message.JavaObjectContentType, "ab"), "object ab"},
	} {
		m := read(t, other, c.sent)
		payload, _ := m.Payload()
		expect(t, "body", m.BodyType.String()+" "+string(payload), c.want)
	}
	expect(t, "from AMQP 0-9-1", read(t, rabbitMQ, amqp.NewMessage([]byte("é"))).BodyType, message.Text)
}

func TestWhatCannotBeReadIsKeptWhole(t *testing.T) {
	twoKeys, _ := (&amqp.Message{Value: map[any]any{"1": "a", int32(1): "b"}}).MarshalBinary()
	twoBodies, _ := (&amqp.Message{Value: "a", Data: [][]byte{{1}}}).MarshalBinary()
	for encoded, want := range map[string]string{
		string(twoKeys): `both "1"`, string(twoBodies): "out of place", "\x00\x53\x77\xa1\x09cut": "cut short",
	} {
		m, err := other.incoming([]byte(encoded), "from")
		nodetest.ErrorSays(t, err, want)
		expect(t, "body", string(m.Body), encoded)
	}
}

func TestIDsKeepTheirType(t *testing.T) {
	for text, id := range map[string]any{
		"plain":                              "plain",
		"ID:AMQP_ULONG:18446744073709551615": uint64(1<<64 - 1),
		"ID:AMQP_BINARY:00FF":                []byte{0, 255},
		"ID:AMQP_STRING:ID:AMQP_ULONG:1":     "ID:AMQP_ULONG:1",
		"ID:AMQP_ULONG:01":                   "ID:AMQP_ULONG:01",
		"ID:AMQP_UUID:01000000-0000-0000-0000-000000000000": amqp.UUID{1},
	} {
		m := read(t, other, &amqp.Message{Properties: &amqp.MessageProperties{MessageID: id, CorrelationID: id}})
		expect(t, "text", []string{m.Headers.MessageID, m.Headers.CorrelationID}, []string{text, text})
		back := written(t, other, m).Properties
		expect(t, "id", []any{back.MessageID, back.CorrelationID}, []any{id, id})
	}
}

func TestAnyStringIDComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.StringMatching(`(ID:AMQP_(STRING|ULONG|BINARY|UUID):){0,3}[0-9a-fA-F]{1,4}`).Draw(t, "id")
		if text, _ := idText(id); idValue(text) != id {
			t.Fatalf("%q came back as %#v", id, idValue(text))
		}
	})
}

func TestValuesAreFittedToTheBroker(t *testing.T) {
	at := time.UnixMilli(1700000000123)
	const atText = "2023-11-14T22:13:20.123Z"
	for _, c := range []struct{ value, rabbit, artemis, activeMQ, inJMSMap any }{
		{int8(-5), int8(-5), int8(-5), int8(-5), int8(-5)},
		{nil, nil, nil, nil, nil},
		{uint16(65000), uint16(65000), uint16(65000), uint16(65000), int32(65000)},
		{uint64(1 << 63), uint64(1 << 63), "9223372036854775808", "9223372036854775808", "9223372036854775808"},
		{[]byte{1, 2}, []byte{1, 2}, []byte{1, 2}, "AQI=", []byte{1, 2}},
		{at, at, atText, atText, atText},
		{decimal.RequireFromString("1.50"), "1.50", "1.50", "1.50", "1.50"},
		{[]any{map[string]any{"count": int64(1)}}, `[{"count":1}]`, `[{"count":1}]`, `[{"count":1}]`, `[{"count":1}]`},
	} {
		m := &message.Message{Properties: message.Properties{{Name: "p", Value: c.value}}, BodyType: message.Map, Data: map[string]any{"p": c.value}}
		for b, want := range map[broker]any{rabbitMQ: c.rabbit, artemis: c.artemis, activeMQ: c.activeMQ} {
			expect(t, "property on "+string(b), written(t, b, m).ApplicationProperties["p"], want)
		}
		expect(t, "map entry", written(t, artemis, m).Value.(map[string]any)["p"], c.inJMSMap)
	}
}

func TestPropertiesThatDoNotFitAreEscapedOrMerged(t *testing.T) {
	properties := message.Properties{{Name: "k", Value: "1"}, {Name: "k", Value: "2"}, {Name: "latin", Value: "\xff"}, {Value: true}, {Name: "JMSReplyTo", Value: "elsewhere"}}
	expect(t, "properties", written(t, activeMQ, &message.Message{Properties: properties}).ApplicationProperties, map[string]any{
		"k": `["1","2"]`, "flowbridge_escaped_latin": "%FF", "flowbridge_escaped_": true, "flowbridge_escaped_JMSReplyTo": "elsewhere",
		message.HopsProperty: int32(1),
	})
	_, err := activeMQ.outgoing(nil, &message.Message{Properties: message.Properties{{Name: strings.Repeat("n", 70_000)}}}, nodes.Destination{}, "")
	nodetest.ErrorSays(t, err, "32767 at most")
}

func TestTimesAndPriorities(t *testing.T) {
	with := func(b broker, h message.Headers) *amqp.Message { return written(t, b, &message.Message{Headers: h}) }
	expect(t, "priority on RabbitMQ", with(rabbitMQ, message.Headers{Priority: 200, HasPriority: true}).Header.Priority, 200)
	expect(t, "time to live", with(artemis, message.Headers{Expires: time.Now().Add(time.Hour)}).Header.TTL.Round(time.Minute), time.Hour)
	expect(t, "time to live of the past", with(artemis, message.Headers{Expires: time.Unix(1, 0)}).Header.TTL, time.Millisecond)
	expect(t, "time to live of a year", with(artemis, message.Headers{Expires: time.Now().AddDate(1, 0, 0)}).Header.TTL, 0)
	expect(t, "timestamp", with(artemis, message.Headers{Timestamp: time.Unix(1700000000, 5)}).Properties.CreationTime.UnixMilli(), 1700000000000)

	never := read(t, other, &amqp.Message{Properties: &amqp.MessageProperties{AbsoluteExpiryTime: new(time.UnixMilli(0))}})
	expect(t, "expiry of zero", never.Headers.Expires, time.Time{})
	relative := read(t, other, &amqp.Message{Header: &amqp.MessageHeader{TTL: time.Hour}})
	expect(t, "expiry from a time to live", time.Until(relative.Headers.Expires).Round(time.Minute), time.Hour)
}

func TestAnnotationsAreVendorValues(t *testing.T) {
	m := read(t, artemis, &amqp.Message{
		Annotations: amqp.Annotations{"x-opt-delivery-time": int64(5), "x-trace": "t"},
		Properties:  &amqp.MessageProperties{UserID: []byte("one")},
	})
	expect(t, "vendor", m.Vendor, message.Properties{{Name: "x-opt-delivery-time", Value: int64(5)}})
	m.TargetVendor = message.Properties{{Name: "x-opt-delivery-delay", Value: int64(9)}, {Name: "_AMQ_LVQ_NAME", Value: "k"}}
	got := written(t, artemis, m)
	expect(t, "annotations", got.Annotations, amqp.Annotations{
		"x-opt-delivery-delay": int64(9), jmsTypeAnnotation: jmsMessage, jmsDestinationAnnotation: int8(0),
	})
	expect(t, "properties", got.ApplicationProperties, map[string]any{
		"x-trace": "t", "_AMQ_LVQ_NAME": "k", "flowbridge_user_id": "one", message.HopsProperty: int32(1),
	})
	expect(t, "user id", got.Properties.UserID, nil)
}

func TestCreditKeepsToTheWindow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := credit{window: rapid.IntRange(1, 50).Draw(t, "window"), windowBytes: 1000}
		size := rapid.IntRange(1, 2000).Draw(t, "size")
		for _, receive := range rapid.SliceOfN(rapid.Bool(), 50, 300).Draw(t, "steps") {
			c.grant()
			if out := c.held + c.promised; out == 0 || out > c.window || out > 1 && out*size > c.windowBytes {
				t.Fatalf("%+v", c)
			}
			if receive && c.promised > 0 {
				c.received(size)
			} else if c.held > 0 {
				c.acknowledged(size)
			}
		}
	})
}
