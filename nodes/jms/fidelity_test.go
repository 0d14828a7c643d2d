package jms

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
)

// bridge moves messages from one queue to another, and returns them as the flow saw them.
func bridge(from, to *rig, sent ...testbroker.JMSMessage) (ids []string, seen []*message.Message, got []testbroker.JMSMessage) {
	in, out := testbroker.Name(from), testbroker.Name(to)
	ids = from.far.Send(testbroker.Queue(in), sent...)
	for _, received := range from.Receive(from.Source(queue(in)), len(sent)) {
		testbroker.Must(from, received.Err)
		seen = append(seen, received.Message)
	}
	to.Put(out, seen...)
	return ids, seen, to.far.ReceiveN(testbroker.Queue(out), len(sent))
}

// Each provider hands its messages to the next, so that both ends of a pair cannot share a mistake.
func TestMessagesCrossBetweenProviders(t *testing.T) {
	values := []any{true, int8(-5), int16(300), testbroker.Char('é'), int32(7), int64(math.MinInt64), float32(0.1), math.Inf(-1), "a:b", []byte{0, 255}, nil}
	entries := map[string]any{}
	for i, value := range values[:len(values)-1] { // OpenMQ has no null entries
		entries[string(rune('a'+i))] = value
	}
	bodies := []any{
		"héllo \x00 \U0001F600", "", []byte{0, 1, 255}, []byte{}, bytes.Repeat([]byte{7}, 300_000), nil, entries, map[string]any{},
		testbroker.Stream(values), testbroker.Object{Value: values[:9]}, testbroker.Object{},
	}
	for i, kind := range everyKind {
		next := everyKind[(i+1)%len(everyKind)]
		t.Run(string(kind+" to "+next), func(t *testing.T) {
			t.Parallel()
			from, to := sharedRig(t, kind), sharedRig(t, next)
			full := testbroker.JMSMessage{
				Body: "all", CorrelationID: "c1", Type: "order", ReplyTo: testbroker.Topic("answers"), Priority: new(0), NonPersistent: true, TimeToLive: time.Hour,
				Properties: map[string]any{
					"bool": true, "byte": int8(-1), "short": int16(2), "int": int32(3), "long": int64(math.MaxInt64), "float": float32(1.5),
					"double": 1e21, "string": "é", "empty": "", "JMSXGroupID": "g", "JMSXGroupSeq": int32(2), "flowbridge_content_type": "text/csv",
				},
			}
			_, seen, got := bridge(from, to, full)
			for name, value := range full.Properties {
				expect(t, name, got[0].Properties[name], value)
			}
			h := seen[0].Headers
			expect(t, "headers seen", []any{h.ContentType, h.GroupID, h.ReplyTo, h.DeliveryCount}, []any{"text/csv", "g", "topic://answers", 1})
			expect(t, "properties seen", len(seen[0].Properties), len(full.Properties)-2)
			expect(t, "headers", []any{got[0].CorrelationID, got[0].Type, got[0].ReplyTo, *got[0].Priority, got[0].NonPersistent},
				[]any{"c1", "order", full.ReplyTo, 0, true})
			expect(t, "expiry", got[0].Expiration.Sub(h.Expires).Round(time.Minute), 0)
			expect(t, "time to live", h.Expires.Sub(h.Timestamp).Round(time.Minute), time.Hour)

			var sent []testbroker.JMSMessage
			for _, body := range bodies {
				sent = append(sent, testbroker.JMSMessage{Body: body})
			}
			ids, _, got := bridge(from, to, sent...)
			for i, m := range got {
				if next == testbroker.OpenMQ && m.Body == (testbroker.NullText{}) {
					m.Body = "" // it does not tell the two apart
				}
				expect(t, "body", m.Body, bodies[i])
				expect[any](t, "original id", m.Properties["flowbridge_message_id"], ids[i])
				expect(t, "defaults", []any{*m.Priority, m.NonPersistent, m.Expiration.IsZero(), m.Properties["flowbridge_hops"], m.Properties["JMSXGroupID"]},
					[]any{4, false, true, int32(1), nil})
			}
		})
	}
}

func TestConversionRules(t *testing.T) {
	onEach(t, everyKind, func(r *rig) {
		m := &message.Message{
			BodyType: message.Map, Data: map[string]any{"nested": []any{int64(1)}, "wide": message.Char(0x1F600)},
			Headers: message.Headers{Priority: 200, HasPriority: true, ReplyTo: "temp-queue://elsewhere"},
			Properties: message.Properties{
				{Name: "u8", Value: uint8(255)}, {Name: "u32", Value: uint32(4e9)}, {Name: "u64", Value: uint64(math.MaxUint64)},
				{Name: "raw", Value: []byte{255}}, {Name: "price", Value: decimal.RequireFromString("1.10")}, {Name: "at", Value: time.Unix(1700000000, 0)},
				{Name: "table", Value: map[string]any{"a": int64(1)}}, {Name: "k", Value: "1"}, {Name: "k", Value: "2"},
				{Name: "x-trace.id", Value: "t"}, {Name: "JMSPriority", Value: "high"}, {Name: "or", Value: "o"}, {Name: "none", Value: nil},
				{Name: "emoji", Value: "\x00\U0001F600"},
			},
		}
		name := testbroker.Name(r)
		r.Put(name, m)

		got := r.far.Browse(testbroker.Queue(name), 1)[0]
		expect(r, "priority", *got.Priority, 9)
		want := map[string]any{
			"u8": int16(255), "u32": int64(4e9), "u64": "18446744073709551615", "raw": "/w==", "price": "1.10", "at": "2023-11-14T22:13:20Z",
			"table": `{"a":1}`, "k": `["1","2"]`, "flowbridge_escaped_JMSPriority": "high", "flowbridge_reply_to": "temp-queue://elsewhere",
		}
		if strings.Contains(r.Name(), "ActiveMQ") {
			want["x-trace.id"], want["or"] = "t", "o"
		} else {
			want["x_x2D_trace_x2E_id"], want["_x6F_r"] = "t", "o"
		}
		for name, value := range want {
			expect(r, name, got.Properties[name], value)
		}

		back := r.Receive(r.Source(queue(name)), 1)[0].Message
		expect[any](r, "body", back.Data, map[string]any{"nested": "[1]", "wide": "\U0001F600"})
		for name, want := range map[string]any{"emoji": "\x00\U0001F600", "x-trace.id": "t", "JMSPriority": "high", "or": "o", "none": nil} {
			value, found := back.Properties.Get(name)
			expect(r, name+" read back", []any{value, found}, []any{want, want != nil || !strings.Contains(r.Name(), "OpenMQ")})
		}
	})
}

// unholdable passes the connector's own checks, and is refused by every client.
var unholdable = &message.Message{BodyType: message.Map, Data: map[string]any{"": "no name"}}

func TestWhatJMSCannotHoldCostsOnlyItself(t *testing.T) {
	onEach(t, everyKind, func(r *rig) {
		name, expired := testbroker.Name(r), text("late")
		expired.Headers.Expires = time.Now().Add(-time.Second)
		r.sendMixed(r.Sink(queue(name)), "CBCBBC", deliveries(name, text("a"), text("\xff"), text("b"), unholdable, expired, text("c")))
		expect(r, "delivered", r.bodies(name), []any{"a", "b", "c"})
	})
}

func TestObjectsAreNeverDeserialised(t *testing.T) {
	onEach(t, everyKind, func(r *rig) {
		if strings.Contains(r.Name(), "ActiveMQ") {
			r.settings.Factory.Properties["useCompression"] = "true"
		}
		name, notAnObject := testbroker.Name(r), &message.Message{BodyType: message.Object, Body: []byte("\xac\xed reading this would throw")}
		r.Put(name, notAnObject)
		got := r.Receive(r.Source(queue(name)), 1)[0]
		expect(r, "message", []any{got.Err, got.Message.BodyType, got.Message.Body}, []any{nil, message.Object, notAnObject.Body})
	})
}

func TestABodyWithNoJMSTypeIsBytes(t *testing.T) {
	t.Parallel()
	r, name := sharedRig(t, testbroker.Artemis), testbroker.Name(t)
	s := r.Source(queue(name))
	url := string(r.settings.Factory.Properties["brokerURL"])
	r.run("java", quickJVM[0], "-cp", r.classPath(), "testdata/CoreSender.java", url, testbroker.User, testbroker.Password, name, "untyped")
	m := r.Receive(s, 1)[0].Message
	expect(t, "message", []any{m.BodyType, string(m.Body)}, []any{message.Bytes, "untyped"})
}

func TestAnUnknownProvidersObjectIsMovedWhole(t *testing.T) {
	t.Parallel()
	r, name, aside := foreignRig(t), testbroker.Name(t), testbroker.Name(t)
	objects := []any{testbroker.Object{Value: "first"}, testbroker.Object{Value: []any{"untrusted"}}, testbroker.Object{Value: "last"}}
	r.fill(name, objects[0], "a", objects[1], "b")
	e := queue(name)
	e.Own = &sourceSettings{UnreadableQueue: aside}
	s := r.Source(e)
	got := r.Receive(s, 2)
	r.WantBodies(got, "a b")
	r.Ack(s, got...)

	// No later message comes to commit this one.
	r.fill(name, objects[2])
	go func() { _, _ = s.Receive(r.Ctx, make([]nodes.Received, 0, 1)) }()
	for range objects {
		nodetest.ErrorSays(t, errors.New(nodetest.Await(t, "a notice", r.Notices)), aside)
	}
	_ = s.Close()
	r.awaitBodies(aside, objects...)
	r.awaitBodies(name)
}

func TestAnUnknownProvidersObjectStaysIfItCannotBeMoved(t *testing.T) {
	t.Parallel()
	r := foreignRig(t)
	name := testbroker.Name(t)
	r.fill(name, "a", "b", testbroker.Object{Value: "opaque"}, "c")
	e := queue(name)
	e.Own = &sourceSettings{UnreadableQueue: "bad?name=%"}
	plan := r.PlanSource(e)
	var delivered []string
	for range 3 {
		s, err := plan.Open(r.Ctx, r.Link)
		testbroker.Must(t, err)
		for err == nil {
			var batch []nodes.Received
			batch, err = s.Receive(r.Ctx, make([]nodes.Received, 0, 10))
			for _, received := range batch {
				delivered = append(delivered, string(received.Message.Body))
			}
			r.Ack(s, batch...)
		}
		r.WantOutage(err, "object body", "message ID:", "bad?name", "selector")
		_ = s.Close()
	}
	expect(t, "delivered", delivered, []string{"a", "b"})
	r.awaitBodies(name, testbroker.Object{Value: "opaque"}, "c")

	object := &message.Message{BodyType: message.Object, Body: []byte{0xac}}
	r.sendMixed(r.Sink(queue(name)), "BC", deliveries(name, object, text("d")))
}
