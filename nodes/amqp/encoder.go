package amqp

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"flowbridge/internal/message"
)

const maxShortText = 255

// A table past these limits ends the connection of any amqp091-go client that it reaches.
const (
	maxTableDepth = 32
	maxTableItems = 8192
)

func fitsShortText(what, text string) error {
	if len(text) > maxShortText {
		return fmt.Errorf("%s %.40q… is %d bytes long, and AMQP 0-9-1 holds %d at most", what, text, len(text), maxShortText)
	}
	return nil
}

// An encoder appends values, and keeps its first error.
type encoder struct {
	bytes []byte
	err   error
}

func (e *encoder) fail(err error) { e.err = cmp.Or(e.err, err) }

func (e *encoder) number(size int, n uint64) {
	for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
		e.bytes = append(e.bytes, byte(n>>shift))
	}
}

func (e *encoder) shortText(what, text string) {
	if err := fitsShortText(what, text); err != nil {
		e.fail(err)
	}
	e.bytes = append(append(e.bytes, byte(len(text))), text...)
}

// sized puts a length before what write appends.
func (e *encoder) sized(write func()) {
	e.number(4, 0)
	start := len(e.bytes)
	write()
	binary.BigEndian.PutUint32(e.bytes[start-4:], uint32(len(e.bytes)-start))
}

// fits tells whether to go on with a list or table.
func (e *encoder) fits(items, depth int) bool {
	if items > maxTableItems || depth > maxTableDepth {
		e.fail(fmt.Errorf("a header may hold %d items and nest %d deep at most", maxTableItems, maxTableDepth))
	}
	return e.err == nil
}

// entry appends one field of a table at this depth.
func (e *encoder) entry(name string, value any, depth int) {
	if e.shortText("the header name", name); e.err != nil {
		return
	}
	if e.field(value, depth+1); e.err != nil {
		e.err = fmt.Errorf("%s: %w", name, e.err)
	}
}

func (e *encoder) field(value any, depth int) {
	if kind, size, bits := scalar(value); kind != 0 {
		e.bytes = append(e.bytes, kind)
		e.number(size, bits)
		return
	}
	switch v := value.(type) {
	case string:
		e.bytes = append(binary.BigEndian.AppendUint32(append(e.bytes, 'S'), uint32(len(v))), v...)
	case []byte:
		e.bytes = append(binary.BigEndian.AppendUint32(append(e.bytes, 'x'), uint32(len(v))), v...)
	case []any:
		e.bytes = append(e.bytes, 'A')
		e.sized(func() {
			for i := 0; e.fits(len(v), depth) && i < len(v); i++ {
				e.field(v[i], depth+1)
			}
		})
	case map[string]any:
		if e.bytes = append(e.bytes, 'F'); e.fits(len(v), depth) {
			e.sized(func() {
				for _, name := range slices.Sorted(maps.Keys(v)) {
					e.entry(name, v[name], depth)
				}
			})
		}
	default: // what has no exact form becomes text
		text, err := message.Format(value)
		e.fail(err)
		e.field(text, depth)
	}
}

// scalar gives no kind for a value that has no exact form of a fixed size.
func scalar(value any) (kind byte, size int, bits uint64) {
	switch v := value.(type) {
	case nil:
		return 'V', 0, 0
	case bool:
		if v {
			bits = 1
		}
		return 't', 1, bits
	case int8:
		return 'b', 1, uint64(v)
	case uint8:
		return 'B', 1, uint64(v)
	case int16:
		return 's', 2, uint64(v)
	case uint16:
		return 'u', 2, uint64(v)
	case int32:
		return 'I', 4, uint64(v)
	case uint32:
		return 'i', 4, uint64(v)
	case int64:
		return 'l', 8, uint64(v)
	case uint64:
		if v <= math.MaxInt64 {
			return 'l', 8, v
		}
	case float32:
		if isFinite(float64(v)) {
			return 'f', 4, uint64(math.Float32bits(v))
		}
	case float64:
		if isFinite(v) {
			return 'd', 8, math.Float64bits(v)
		}
	case time.Time:
		if v.Nanosecond() == 0 && v.Unix() >= 0 {
			return 'T', 8, uint64(v.Unix())
		}
	case decimal.Decimal:
		digits, scale := v.Coefficient(), -v.Exponent()
		if n := digits.Int64(); digits.IsInt64() && n == int64(int32(n)) && scale >= 0 && scale <= math.MaxUint8 {
			return 'D', 5, uint64(scale)<<32 | uint64(uint32(n))
		}
	}
	return 0, 0, 0
}

// Erlang has no other floats, and RabbitMQ's parser fails on them.
func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }
