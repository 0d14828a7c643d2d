package envelope_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"flowbridge/internal/envelope"
	"flowbridge/internal/message"
	_ "flowbridge/internal/seeded"
)

var exactly = cmp.Options{
	cmpopts.EquateEmpty(),
	cmp.Comparer(func(a, b float64) bool {
		return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
	}),
	cmp.Comparer(func(a, b float32) bool { return a == b || math.IsNaN(float64(a)) && math.IsNaN(float64(b)) }),
	cmp.Comparer(func(a, b decimal.Decimal) bool { return a.Exponent() == b.Exponent() && a.Equal(b) }),
}

var (
	texts = rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", "k", "$int8", "$pairs", "\xff", "a\"\\\n\x00", "\ufffd"}))
	times = rapid.Custom(func(t *rapid.T) time.Time {
		return time.Unix(rapid.Int64Range(-1<<55, 1<<55).Draw(t, "seconds"), rapid.Int64Range(0, 999_999_999).Draw(t, "nanoseconds"))
	})
	decimals = rapid.Custom(func(t *rapid.T) decimal.Decimal {
		return decimal.New(rapid.Int64().Draw(t, "digits"), rapid.Int32Range(-255, 255).Draw(t, "exponent"))
	})
)

func values(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.SampledFrom([]any{nil, true, false, math.NaN(), math.Inf(-1), float32(math.Inf(1)), math.Copysign(0, -1), message.Char(0xd800), message.Char('7')}),
		texts.AsAny(), times.AsAny(), decimals.AsAny(), rapid.SliceOf(rapid.Byte()).AsAny(), rapid.Float32().AsAny(), rapid.Float64().AsAny(),
		rapid.Int8().AsAny(), rapid.Int16().AsAny(), rapid.Int32().AsAny(), rapid.Int64().AsAny(),
		rapid.Uint8().AsAny(), rapid.Uint16().AsAny(), rapid.Uint32().AsAny(), rapid.Uint64().AsAny(),
	}
	if depth > 0 {
		kinds = append(kinds, rapid.SliceOfN(values(depth-1), 0, 3).AsAny(), rapid.MapOfN(texts, values(depth-1), 0, 3).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func drawMessage(t *rapid.T) *message.Message {
	value := values(2)
	properties := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) message.Property {
		return message.Property{Name: texts.Draw(t, "name"), Value: value.Draw(t, "value")}
	}), 0, 5)
	text := func() string { return texts.Draw(t, "text") }
	flag := func() bool { return rapid.Bool().Draw(t, "flag") }
	count := func() int { return rapid.IntRange(0, 1000).Draw(t, "count") }
	m := &message.Message{
		Headers: message.Headers{
			MessageID: text(), CorrelationID: text(), ReplyTo: text(), Type: text(), ContentType: text(), ContentEncoding: text(),
			GroupID: text(), AppID: text(), Key: text(), Destination: text(), UserID: text(),
			Transient: flag(), Redelivered: flag(), DeliveryCount: count(),
		},
		Properties: properties.Draw(t, "properties"), Vendor: properties.Draw(t, "vendor"), TargetVendor: properties.Draw(t, "target"),
		BodyType: message.BodyType(count() % len(message.BodyTypeNames)), Hops: count(),
	}
	if flag() {
		m.Headers.Priority, m.Headers.HasPriority = uint8(count()), true
		m.Headers.Timestamp, m.Headers.Expires = times.Draw(t, "timestamp"), times.Draw(t, "expires")
		m.Failure = &message.Failure{Node: text(), Message: text(), Attempts: count(), Source: text()}
	}
	switch {
	case m.BodyType == message.Map && flag():
		m.Data = rapid.MapOfN(texts, value, 0, 4).Draw(t, "map")
	case m.BodyType == message.Stream && flag():
		m.Data = rapid.SliceOfN(value, 0, 4).Draw(t, "stream")
	default:
		m.Body = []byte(text())
	}
	return m
}

func roundTrip(t rapid.TB, m *message.Message) {
	line, err := envelope.Append(nil, m)
	if err != nil {
		t.Fatal(err)
	}
	shown := string(line)
	back, err := envelope.Parse(line)
	if err != nil || strings.ContainsAny(shown, "\r\n") {
		t.Fatalf("%s: %v", line, err)
	}
	clear(line) // the message must not depend on it
	if diff := cmp.Diff(m, back, exactly); diff != "" {
		t.Fatalf("%s\n%s", shown, diff)
	}
}

func TestRoundTripLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { roundTrip(t, drawMessage(t)) })
}

var forms = map[string]string{
	`{}`:                       `{"headers":{},"properties":{}}`,
	`{"body":""}`:              `{"headers":{},"properties":{},"body":""}`,
	`{"body": "\ud83d\ude00"}`: `{"headers":{},"properties":{},"body":"😀"}`,
	`{"body_base64":"/w==","properties":null}`:                      `{"headers":{},"properties":{},"body_base64":"/w=="}`,
	`{"body_base64":"aGk="}`:                                        `{"headers":{"body_type":"bytes"},"properties":{},"body":"hi"}`,
	`{"body": {"z": 1.50, "$a": ["<]"]}}`:                           `{"headers":{},"properties":{},"body":"{\"z\":1.50,\"$a\":[\"<]\"]}"}`,
	`{"body":[{"$int8":1},2.0],"headers":{"body_type":"stream"}}`:   `{"headers":{"body_type":"stream"},"properties":{},"body":[{"$int8":1},{"$float64":2}]}`,
	`{"properties":{"k":1,"k":9007199254740993}}`:                   `{"headers":{},"properties":{"$pairs":[["k",1],["k",{"$int64":"9007199254740993"}]]}}`,
	`{"properties":{"d":{"$decimal":"1.50"},"c":{"$char":"é"}}}`:    `{"headers":{},"properties":{"d":{"$decimal":"1.50"},"c":{"$char":"é"}}}`,
	`{"headers":{"expires":"2030-01-15T10:30:00+01:00","key":123}}`: `{"headers":{"expires":"2030-01-15T09:30:00Z","key":"123"},"properties":{}}`,
}

func TestWrittenForms(t *testing.T) {
	for input, want := range forms {
		m, err := envelope.Parse([]byte(input))
		if err != nil {
			t.Fatalf("%s: %v", input, err)
		}
		if got, _ := envelope.Append(nil, m); string(got) != want {
			t.Errorf("%s\n got %s\nwant %s", input, got, want)
		}
	}
}

var mistakes = map[string]string{
	``:                                              "expected an object",
	`{"bdy":"x"}`:                                   "bdy: unknown key; an envelope has headers",
	`{"headers":{"region":"eu"}}`:                   "headers: region: unknown header; put your own values under properties",
	`{"headers":{"priority":300}}`:                  "priority: must be a whole number from 0 to 255",
	`{"headers":{"persistent":[]}}`:                 "must be true or false",
	`{"body":"a","body_base64":""}`:                 "not both",
	`{"body":"a","body":"b"}`:                       "twice",
	`{"body":"a"} x`:                                "expected nothing more at byte 14",
	`{"body":"a`:                                    "expected a closing quote",
	`{"body":{"a":}}`:                               "body: invalid character",
	`{"body":"\ud800"}`:                             "is not a character's escape",
	"{\"body\":\"\xe9\"}":                           "not UTF-8",
	`{"properties":{"a":1,}}`:                       "expected text in double quotes",
	`{"properties":{"n":{"$int8":300}}}`:            "300 is not a valid int8",
	`{"properties":{"n":99999999999999999999}}`:     "not a valid int64",
	`{"properties":{"n":{"$int23":3}}}`:             "is not a tag",
	`{"properties":{"n":{"$decimal":"1e9999999"}}}`: "at most 10000 digits",
	`{"headers":{"body_type":"map"},"body":"text"}`: "must be an object",
}

func TestMistakesAreNamed(t *testing.T) {
	for input, want := range mistakes {
		if _, err := envelope.Parse([]byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", input, err, want)
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(`{"properties":{"p":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `}}`)
	}
	if _, err := envelope.Parse(nested(message.MaxDepth)); err != nil {
		t.Error(err)
	}
	if _, err := envelope.Parse(nested(1 << 20)); err == nil || !strings.Contains(err.Error(), "more than 256 levels") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, table := range []map[string]string{forms, mistakes} {
		for input := range table {
			f.Add([]byte(input))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := envelope.Parse(data); err == nil {
			roundTrip(t, m)
		}
	})
}
