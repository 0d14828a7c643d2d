package stomp

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
)

func withProperty(name string, value any) *message.Message {
	return &message.Message{BodyType: message.Text, Body: []byte("x"), Properties: message.Properties{{Name: name, Value: value}}}
}

func TestHeadersReachJMS(t *testing.T) {
	onEach(t, jmsBrokers, func(r *rig) {
		name, expires := r.name(), time.Now().Add(time.Hour).Truncate(time.Millisecond)
		m := text("héllo")
		m.Headers = message.Headers{MessageID: "id-1", CorrelationID: "c:😀", Type: "order", ReplyTo: "topic://answers", GroupID: "g", Expires: expires}
		m.Properties = message.Properties{{Name: "n", Value: int32(-42)}, {Name: "f", Value: 2.5}, {Name: "death", Value: []any{map[string]any{"count": int64(1)}}}}
		r.Put(name, m)
		got := r.broker.JMS(r).Receive(testbroker.Queue(name))
		r.Same("headers",
			[]any{got.Body, got.CorrelationID, got.Type, got.ReplyTo, got.NonPersistent, got.Expiration.UnixMilli()},
			[]any{"héllo", "c:😀", "order", testbroker.Topic("answers"), false, expires.UnixMilli()})
		for name, want := range map[string]string{"n": "-42", "f": "2.5", "death": `[{"count":1}]`, "JMSXGroupID": "g", "flowbridge_message_id": "id-1"} {
			r.Same(name, got.Properties[name], want)
		}
	})
}

func TestPriorityFitsJMS(t *testing.T) {
	onEach(t, jmsBrokers, func(r *rig) {
		name, messages := r.name(), numbered(0, 4)
		for i, priority := range []uint8{0, 9, 200} {
			messages[i+1].Headers.Priority, messages[i+1].Headers.HasPriority = priority, true
		}
		r.Put(name, messages...)
		got := map[any]int{}
		for _, m := range r.broker.JMS(r).ReceiveN(testbroker.Queue(name), 4) {
			got[m.Body] = *m.Priority
		}
		r.Same("priorities", got, map[any]int{"0": 4, "1": 0, "2": 9, "3": 9})
	})
}

func TestHeadersComeFromJMS(t *testing.T) {
	onEach(t, jmsBrokers, func(r *rig) {
		name := r.name()
		r.broker.JMS(r).Send(testbroker.Queue(name),
			testbroker.JMSMessage{
				Body: "x", CorrelationID: "c", Type: "order", ReplyTo: testbroker.Queue("answers"), Priority: new(7),
				TimeToLive: time.Hour, Properties: map[string]any{"n": int32(3)},
			},
			testbroker.JMSMessage{Body: "y", NonPersistent: true})
		got := r.Receive(r.Source(queueNamed(name)), 2)
		h := got[0].Message.Headers
		if left := time.Until(h.Expires); left < 50*time.Minute || left > time.Hour || time.Since(h.Timestamp) > time.Hour || h.MessageID == "" {
			r.Errorf("the times or the id are wrong: %+v", h)
		}
		h.Expires, h.Timestamp, h.MessageID = time.Time{}, time.Time{}, ""
		r.Same("headers", h, message.Headers{CorrelationID: "c", Type: "order", ReplyTo: "answers", Priority: 7, HasPriority: true, Destination: name})
		r.Same("properties", got[0].Message.Properties, message.Properties{{Name: "n", Value: "3"}})
		h = got[1].Message.Headers
		r.Same("transient, and never expiring", []bool{h.Transient, h.Expires.IsZero()}, []bool{true, true})
	})
}

var awkwardTexts = []string{"héllo", "a😀b", "nul\x00inside", "nul\x00\nand line feed", "\nline\r\n"}

func TestBodiesReachJMS(t *testing.T) {
	onEach(t, jmsBrokers, func(r *rig) {
		name := r.name()
		messages := []*message.Message{
			{Body: []byte("a\x00b")}, {Body: []byte("plain")}, {}, text(""), text("\xff"),
			{BodyType: message.Stream, Data: []any{int32(1), "s"}},
		}
		want := []any{[]byte("a\x00b"), []byte("plain"), []byte{}, "", []byte("\xff"), `[1,"s"]`}
		for _, body := range awkwardTexts {
			messages, want = append(messages, text(body)), append(want, body)
			if r.broker.Kind == testbroker.Artemis && strings.Contains(body, "\x00") {
				want[len(want)-1] = []byte(body)
			}
		}
		r.Put(name, messages...)
		for i, m := range r.broker.JMS(r).ReceiveN(testbroker.Queue(name), len(want)) {
			r.Same(fmt.Sprint("body ", i), m.Body, want[i])
		}
	})
}

func TestBodiesComeFromJMS(t *testing.T) {
	onEach(t, jmsBrokers, func(r *rig) {
		name, large := r.name(), strings.Repeat("large ", 50_000)
		sent := []testbroker.JMSMessage{{Body: []byte("a\x00b")}, {Body: []byte("plain")}, {Body: []byte(large)}}
		if r.broker.Kind != testbroker.Artemis { // where it is an empty frame
			sent = append(sent, testbroker.JMSMessage{Body: []byte{}})
		}
		for _, body := range append(awkwardTexts, large) {
			sent = append(sent, testbroker.JMSMessage{Body: body})
		}
		r.broker.JMS(r).Send(testbroker.Queue(name), sent...)
		for i, got := range r.Receive(r.Source(queueNamed(name)), len(sent)) {
			var body any = append([]byte{}, got.Message.Body...)
			if got.Message.BodyType == message.Text {
				body = string(got.Message.Body)
			}
			r.Same(fmt.Sprint("body ", i), body, sent[i].Body)
		}
	})
}

func TestTextIsGuessedOnRabbitMQ(t *testing.T) {
	onEach(t, onlyRabbit, func(r *rig) {
		name := r.name()
		typed := func(contentType, body string) *message.Message {
			return &message.Message{Headers: message.Headers{ContentType: contentType}, Body: []byte(body)}
		}
		r.Put(name, typed("", "é"), typed("application/json", "{}"), typed("image/png", "png"), typed("text/plain", "\xff"))
		var types []message.BodyType
		for _, got := range r.drain(name) {
			types = append(types, got.Message.BodyType)
		}
		r.Same("types", types, []message.BodyType{message.Text, message.Text, message.Bytes, message.Bytes})
	})
}

func everyMapValue() map[string]any {
	return map[string]any{
		"bool": true, "byte": int8(-5), "short": int16(300), "int": int32(7), "long": int64(math.MaxInt64), "float": float32(1.5),
		"double": 2.0, "digits": "42", "empty": "", "nothing": nil, "<a&b>": " é\x01\r\n<&\"'> ",
	}
}

func TestMapsReachJMS(t *testing.T) {
	onEach(t, activeMQs, func(r *rig) {
		name, fields, want := r.name(), everyMapValue(), everyMapValue()
		fields["char"], want["char"] = message.Char('é'), testbroker.Char('é')
		fields["unsigned"], want["unsigned"] = uint32(4000000000), int64(4000000000)
		fields["list"], want["list"] = []any{int64(1)}, "[1]"
		asMap := func(fields map[string]any) *message.Message {
			return &message.Message{BodyType: message.Map, Data: fields}
		}
		batch := addressed(name, asMap(fields), asMap(nil), asMap(map[string]any{"a": "😀"}), asMap(map[string]any{"a": []byte{1}}))
		r.Must(r.TrySend(r.Sink(queueNamed(name)), batch))
		got := r.broker.JMS(r).ReceiveN(testbroker.Queue(name), 2)
		r.Same("maps", []any{got[0].Body, got[1].Body}, []any{want, map[string]any{}})
		if r.broker.Kind == testbroker.ActiveMQ5 {
			r.WantVerdicts(batch, "CCBB")
			return
		}
		r.WantVerdicts(batch, "CCBC")
		r.Same("bytes", r.broker.JMS(r).Receive(testbroker.Queue(name)).Body, map[string]any{"a": []byte{1}})
	})
}

func TestMapsComeFromJMS(t *testing.T) {
	onEach(t, activeMQs, func(r *rig) {
		for _, e := range []func(string) nodes.Endpoint{queueNamed, func(name string) nodes.Endpoint {
			e := topicNamed(name)
			e.Own = &SourceSettings{InlineMaps: true}
			return e
		}} {
			name, fields, want := r.name(), everyMapValue(), everyMapValue()
			fields["char"], want["char"] = testbroker.Char('é'), message.Char('é')
			fields["bytes"], want["bytes"] = make([]byte, 200), make([]byte, 200)
			s, to := r.Source(e(name)), testbroker.Queue(name)
			if e(name).Topic.Value != nil {
				to = testbroker.Topic(name)
			}
			r.broker.JMS(r).Send(to, testbroker.JMSMessage{Body: fields}, testbroker.JMSMessage{Body: "between"}, testbroker.JMSMessage{Body: map[string]any{}})
			got := r.Receive(s, 3)
			r.Same("maps", []any{got[0].Message.Data, got[2].Message.Data}, []any{want, map[string]any{}})
			r.Same("properties", got[0].Message.Properties, message.Properties(nil))
			r.WantBodies(got, " between ")
		}
	})
}

func TestBacklogOfMapsKeepsItsOrder(t *testing.T) {
	onEach(t, activeMQs, func(r *rig) {
		name, maps := r.name(), make([]*message.Message, 1500)
		for n := range maps {
			maps[n] = &message.Message{BodyType: message.Map, Data: map[string]any{"n": int64(n)}}
		}
		r.Put(name, maps...)
		s := r.Source(queueNamed(name))
		for n := 0; n < len(maps); n += 100 {
			got := r.Receive(s, 100)
			for i := range got {
				r.Same("map", got[i].Message.Data, maps[n+i].Data)
			}
			r.Ack(s, got...)
		}
	})
}

func TestEveryValueSurvivesARoundTrip(t *testing.T) {
	onEach(t, allBrokers, func(r *rig) {
		name, other, m := r.name(), r.name(), text("x")
		m.Headers = message.Headers{
			CorrelationID: " a:b\\c\r\nd", ReplyTo: "answers", Type: "t", ContentType: "text/plain", ContentEncoding: "utf-8",
			GroupID: "g", AppID: "app", Key: "eu/orders", Priority: 7, HasPriority: true,
		}
		want := map[string]any{
			"awkward": " a:b\\c\r\nd ", "empty": "", "emoji": "😀 100%", "nul": "a\x00b", "raw": "\xff", "a:b\\ c": "name", "é": "é", "": "nameless",
			"destination": "/queue/" + other, "flowbridge_escaped_x": "%41", "JMSXGroupSeq": "abc",
			"JMSPriority": "high", "JMSReplyTo": "/queue/" + other, "garbled": garbled,
		}
		for _, d := range dialects {
			for reserved := range d.fields {
				want[reserved] = "/queue/" + other
			}
			for _, reserved := range d.orders {
				want[reserved] = other
			}
		}
		m.TargetVendor = message.Properties{{Name: "_AMQ_GROUP_ID", Value: want["_AMQ_GROUP_ID"]}}
		delete(want, "_AMQ_GROUP_ID")
		for name, value := range want {
			m.Properties = append(m.Properties, message.Property{Name: name, Value: value})
		}
		r.Put(name, m)

		all := r.drain(name)
		r.WantBodies(all, "x")
		r.WantBodies(r.drain(other), "")
		got, properties := all[0].Message, map[string]any{}
		for _, p := range got.Properties {
			properties[p.Name] = p.Value
		}
		r.Same("properties", properties, want)
		got.Headers.MessageID, got.Headers.Timestamp, got.Headers.Destination = "", time.Time{}, ""
		r.Same("headers", got.Headers, m.Headers)
		r.Same("hops", got.Hops, 1)
	})
}

func TestValuesThatDoNotFitCostOnlyTheirMessage(t *testing.T) {
	onEach(t, allBrokers, func(r *rig) {
		many, longID, nulID := text("x"), text("x"), text("x")
		for n := range 1100 {
			many.Properties = append(many.Properties, message.Property{Name: fmt.Sprint("p", n), Value: "v"})
		}
		longID.Headers.CorrelationID, nulID.Headers.CorrelationID = strings.Repeat("c", 300), "a\x00"
		name := r.name()
		batch := addressed(name, many, nulID, longID, withProperty(strings.Repeat("n", 300), "v"),
			withProperty("long", strings.Repeat(":", 6000)), withProperty("longest", strings.Repeat("v", 10<<10-len("longest:\n"))), text("x"))
		r.Must(r.TrySend(r.Sink(queueNamed(name)), batch))
		want := map[testbroker.Kind]string{
			testbroker.ActiveMQ5: "BBCCBCC", testbroker.ActiveMQ6: "BBCCBCC", testbroker.Artemis: "BBCCCCC", testbroker.RabbitMQ: "BBBBCCC",
		}[r.broker.Kind]
		r.WantVerdicts(batch, want)
		r.Same("messages", len(r.drain(name)), strings.Count(want, "C"))
	})
}
