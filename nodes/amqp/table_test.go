package amqp

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"flowbridge/internal/message"
	_ "flowbridge/internal/seeded"
)

func expect[V any](t *testing.T, what string, got, want V) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func nested(depth int) (value any) {
	for range depth {
		value = []any{value}
	}
	return value
}

func TestValuesWithNoExactFormBecomeText(t *testing.T) {
	for _, c := range []struct{ value, want any }{
		{uint64(7), int64(7)},
		{uint64(math.MaxUint64), "18446744073709551615"},
		{math.NaN(), "NaN"},
		{float32(math.Inf(-1)), "-Inf"},
		{message.Char('é'), "é"},
		{time.Unix(1700000000, 5e8), "2023-11-14T22:13:20.5Z"},
		{time.Unix(-1, 0), "1969-12-31T23:59:59Z"},
		{decimal.RequireFromString("-12.50"), decimal.New(-1250, -2)},
		{decimal.RequireFromString("123456789012.50"), "123456789012.50"},
	} {
		var e encoder
		e.field(c.value, 0)
		expect(t, "error", e.err, nil)
		expect(t, "field", (&cursor{rest: string(e.bytes)}).field(0), c.want)
	}
}

func TestOnlyVendorValuesRoute(t *testing.T) {
	var p publication
	err := p.encode(new(encoder), &message.Message{
		Properties:   message.Properties{{Name: "CC", Value: "boss"}, {Name: "k", Value: "1"}, {Name: "k", Value: "2"}, {Name: "k", Value: "3"}},
		Vendor:       message.Properties{{Name: "CC", Value: []any{"source"}}},
		TargetVendor: message.Properties{{Name: "BCC", Value: "audit"}},
	}, "", 4096)
	expect(t, "error", err, nil)
	expect(t, "table", markingsOf(string(p.header)).table, map[string]any{
		"flowbridge_escaped_CC": "boss", "k": []any{"1", "2", "3"}, "BCC": []any{"audit"}, message.HopsProperty: int32(1),
	})
}

func TestBodyTypeFollowsTheContent(t *testing.T) {
	for _, c := range []struct {
		contentType, encoding, body string
		want                        message.BodyType
	}{
		{"", "", "héllo", message.Text},
		{"Application/LD+JSON ; charset=utf-8", "UTF-8", "{}", message.Text},
		{"text/plain", "", "\xff", message.Bytes},
		{"text/plain", "gzip", "a", message.Bytes},
		{"application/octet-stream", "", "a", message.Bytes},
		{message.JavaObjectContentType, "", "\xac\xed", message.Object},
	} {
		var p publication
		must(t, p.encode(new(encoder), &message.Message{Headers: message.Headers{ContentType: c.contentType, ContentEncoding: c.encoding}}, "", 4096))
		var m message.Message
		_, err := readDelivery(&m, content{header: string(p.header), body: []byte(c.body)}, "q", false)
		must(t, err)
		expect(t, c.contentType, m.BodyType, c.want)
	}
}

func TestUnreadableHeadersAreKeptForTheDeadLetter(t *testing.T) {
	deep := "V"
	for range message.MaxDepth + 1 {
		deep = "A" + string(binary.BigEndian.AppendUint32(nil, uint32(len(deep)))) + deep
	}
	for table, cause := range map[string]string{"\x01a" + deep: "nests", "\x01a?": "unknown type", "\x01aS\x00\x00\x00\x09x": "malformed"} {
		var m message.Message
		expectError(t, readProperties(&m, table), cause)
		expect(t, "vendor", m.Vendor, message.Properties{{Name: "encoded_headers", Value: []byte(table)}})
	}
}

func TestAnyHeaderFrameIsReadOrRefused(t *testing.T) {
	octets := rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte("\x00\x00\x00\x01\x02\x05\x20AFSDTl")))
	rapid.Check(t, func(t *rapid.T) {
		frame := append(make([]byte, flagsAt), rapid.SliceOfN(octets, 2, 80).Draw(t, "fields")...)
		if table, _, _ := readHeader(new(message.Headers), string(frame)); len(table) > len(frame)-fieldsAt {
			t.Fatalf("a table of %d bytes is outside a frame of %d", len(table), len(frame))
		}
		table := string(frame[flagsAt:])
		if readTable(table, 0, func(string, any) {}) == nil && readTable(table+"\x01", 0, func(string, any) {}) == nil {
			t.Fatalf("a table that ends inside a name was accepted")
		}
	})
}
