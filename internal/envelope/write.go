// Package envelope is the JSON form of a whole message. A round trip through it
// loses nothing.
package envelope

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"flowbridge/internal/message"
)

// maxExact is the largest integer that every JSON reader holds exactly.
const maxExact = 1<<53 - 1

// Append writes m on one line, with no newline. It fails only for a value of a
// type that no message holds, and then returns dst as it was.
func Append(dst []byte, m *message.Message) ([]byte, error) {
	w := writer{out: dst}
	key, implied := bodyForm(m)
	w.headers(m, implied)
	w.raw(`,"properties":`)
	w.fields(m.Properties)
	if len(m.Vendor) > 0 {
		w.raw(`,"vendor":`)
		w.fields(m.Vendor)
	}
	if len(m.TargetVendor) > 0 {
		w.raw(`,"target_vendor":`)
		w.fields(m.TargetVendor)
	}
	if m.Hops != 0 {
		w.raw(`,"hops":` + strconv.Itoa(m.Hops))
	}
	if f := m.Failure; f != nil {
		w.raw(`,"error":`)
		w.fields(message.Properties{
			{Name: "node", Value: f.Node}, {Name: "message", Value: f.Message},
			{Name: "attempts", Value: f.Attempts}, {Name: "source", Value: f.Source},
		})
	}
	w.body(m, key)
	if w.err != nil {
		return dst, w.err
	}
	return append(w.out, '}'), nil
}

// bodyForm picks the key for the body, and gives the body type that a reader
// assumes from that key.
func bodyForm(m *message.Message) (key string, implied message.BodyType) {
	switch {
	case holdsData(m.BodyType) && m.Data != nil:
		return "body", message.Text
	case m.BodyType == message.None && len(m.Body) == 0:
		return "", message.None
	case !holdsData(m.BodyType) && m.BodyType != message.None && utf8.Valid(m.Body):
		return "body", message.Text
	}
	return "body_base64", message.Bytes
}

func holdsData(t message.BodyType) bool { return t == message.Map || t == message.Stream }

type writer struct {
	out []byte
	err error
}

func (w *writer) raw(text string) { w.out = append(w.out, text...) }

func (w *writer) comma(needed bool) {
	if needed {
		w.raw(",")
	}
}

func (w *writer) headers(m *message.Message, implied message.BodyType) {
	w.raw(`{"headers":{`)
	start := len(w.out)
	for i := range message.AllHeaders {
		h := &message.AllHeaders[i]
		if h.Bit == message.Persistent && !m.Headers.Transient ||
			h.Bit == message.Redelivered && !m.Headers.Redelivered ||
			h.Bit == message.BodyKind && m.BodyType == implied {
			continue
		}
		value := h.Get(m)
		if value == nil {
			continue
		}
		if at, ok := value.(time.Time); ok && hasText(at) {
			value = at.UTC().Format(time.RFC3339Nano)
		}
		w.comma(len(w.out) > start)
		w.text(h.Name)
		w.raw(":")
		w.value(value)
	}
	w.raw("}")
}

// hasText tells whether RFC 3339 can write the year. Brokers use far later ones for "never".
func hasText(at time.Time) bool { return at.UTC().Year() >= 0 && at.UTC().Year() <= 9999 }

func (w *writer) body(m *message.Message, key string) {
	switch {
	case key == "":
	case key == "body_base64":
		w.raw(`,"body_base64":`)
		w.base64(m.Body)
	case holdsData(m.BodyType):
		w.raw(`,"body":`)
		w.value(m.Data)
	default:
		w.raw(`,"body":`)
		w.text(string(m.Body))
	}
}

func (w *writer) base64(data []byte) {
	w.out = append(base64.StdEncoding.AppendEncode(append(w.out, '"'), data), '"')
}

func (w *writer) text(text string) {
	var notUTF8 error
	if w.out, notUTF8 = message.AppendJSONString(w.out, text); notUTF8 != nil {
		w.raw(`{"$string":`)
		w.base64([]byte(text))
		w.raw("}")
	}
}

func (w *writer) value(value any) {
	switch v := value.(type) {
	case nil, bool:
		w.out, _ = message.AppendJSON(w.out, v) // neither can fail
	case string:
		w.text(v)
	case int:
		w.value(int64(v))
	case int64:
		if v < -maxExact || v > maxExact {
			w.out = fmt.Appendf(w.out, `{"$int64":"%d"}`, v)
		} else {
			w.out = strconv.AppendInt(w.out, v, 10)
		}
	case uint64:
		w.out = fmt.Appendf(w.out, `{"$uint64":"%d"}`, v)
	case int8, int16, int32, uint8, uint16, uint32:
		w.out = fmt.Appendf(w.out, `{"$%T":%d}`, v, v)
	case float32:
		w.float(float64(v), 32)
	case float64:
		w.float(v, 64)
	case []byte:
		w.raw(`{"$bytes":`)
		w.base64(v)
		w.raw("}")
	case time.Time:
		if hasText(v) {
			w.raw(`{"$time":"` + v.UTC().Format(time.RFC3339Nano) + `"}`)
		} else {
			w.out = fmt.Appendf(w.out, `{"$unix":"%d+%d"}`, v.Unix(), v.Nanosecond())
		}
	case decimal.Decimal:
		w.raw(`{"$decimal":"` + decimalText(v) + `"}`)
	case message.Char:
		w.char(rune(v))
	case []any:
		w.raw("[")
		for i, item := range v {
			w.comma(i > 0)
			w.value(item)
		}
		w.raw("]")
	case map[string]any:
		w.fields(message.Sorted(v))
	default:
		w.err = fmt.Errorf("a value of type %T cannot be written in an envelope", value)
	}
}

func (w *writer) float(f float64, bits int) {
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		w.out = fmt.Appendf(w.out, `{"$float%d":"%v"}`, bits, f)
	case bits == 64 && f != math.Trunc(f):
		w.out, _ = message.AppendJSON(w.out, f) // it is finite
	default: // tagged even at 64 bits, since other programs rewrite 2.0 as 2
		w.out = fmt.Appendf(w.out, `{"$float%d":%s}`, bits, strconv.FormatFloat(f, 'g', -1, bits))
	}
}

// char writes half of a surrogate pair, which Java allows, as its number.
func (w *writer) char(c rune) {
	w.raw(`{"$char":`)
	if utf8.ValidRune(c) {
		w.text(string(c))
	} else {
		w.value(int64(c))
	}
	w.raw("}")
}

// decimalText keeps the scale: 1.50 is not 1.5.
func decimalText(d decimal.Decimal) string {
	if exponent := d.Exponent(); exponent > 0 || exponent < -40 {
		return fmt.Sprintf("%se%d", d.Coefficient(), exponent)
	}
	return d.StringFixed(-d.Exponent())
}

func (w *writer) fields(fields message.Properties) {
	open, before, between, after, end := "{", "", ":", "", "}"
	if !fitObject(fields) {
		open, before, between, after, end = `{"$pairs":[`, "[", ",", "]", "]}"
	}
	w.raw(open)
	for i, field := range fields {
		w.comma(i > 0)
		w.raw(before)
		w.text(field.Name)
		w.raw(between)
		w.value(field.Value)
		w.raw(after)
	}
	w.raw(end)
}

// fitObject tells whether a JSON object can hold the names, and not be taken for a tag.
func fitObject(fields message.Properties) bool {
	if len(fields) > 0 && strings.HasPrefix(fields[0].Name, "$") {
		return false
	}
	seen := make(map[string]bool)
	for _, field := range fields {
		if seen[field.Name] || !utf8.ValidString(field.Name) {
			return false
		}
		seen[field.Name] = true
	}
	return true
}
