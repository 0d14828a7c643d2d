package amqp

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/shopspring/decimal"

	"flowbridge/internal/message"
)

var errMalformed = errors.New("the broker sent malformed headers")

// A cursor reads encoded values. It reads from a string so that names and text values share its memory.
// After the first error it yields only zeros.
type cursor struct {
	rest string
	err  error
}

func (c *cursor) fail(err error) {
	if c.rest = ""; c.err == nil {
		c.err = err
	}
}

func (c *cursor) next(size uint64) (text string) {
	if size > uint64(len(c.rest)) {
		c.fail(errMalformed)
		return ""
	}
	text, c.rest = c.rest[:size], c.rest[size:]
	return text
}

func (c *cursor) number(size uint64) (n uint64) {
	for _, b := range []byte(c.next(size)) {
		n = n<<8 | uint64(b)
	}
	return n
}

// text reads what follows a length of the given size.
func (c *cursor) text(lengthSize uint64) string { return c.next(c.number(lengthSize)) }

// readTable calls add for each field of a table, in the order of the wire.
func readTable(table string, depth int, add func(name string, value any)) error {
	c := cursor{rest: table}
	for c.rest != "" {
		if name, value := c.text(1), c.field(depth+1); c.err == nil {
			add(name, value)
		}
	}
	return c.err
}

func (c *cursor) field(depth int) any {
	if depth > message.MaxDepth {
		c.fail(fmt.Errorf("a header nests more than %d deep", message.MaxDepth))
	}
	switch kind := c.next(1); kind {
	case "V":
		return nil
	case "t":
		return c.number(1) != 0
	case "b":
		return int8(c.number(1))
	case "B":
		return uint8(c.number(1))
	case "s":
		return int16(c.number(2))
	case "u":
		return uint16(c.number(2))
	case "I":
		return int32(c.number(4))
	case "i":
		return uint32(c.number(4))
	case "l", "L":
		return int64(c.number(8))
	case "f":
		return math.Float32frombits(uint32(c.number(4)))
	case "d":
		return math.Float64frombits(c.number(8))
	case "D":
		scale := int32(c.number(1))
		return decimal.New(int64(int32(c.number(4))), -scale)
	case "T":
		return time.Unix(int64(c.number(8)), 0).UTC()
	case "S":
		return c.text(4)
	case "x":
		return []byte(c.text(4))
	case "A":
		items, array := cursor{rest: c.text(4)}, []any{}
		for items.rest != "" {
			array = append(array, items.field(depth+1))
		}
		if items.err != nil {
			c.fail(items.err)
		}
		return array
	case "F":
		fields := map[string]any{}
		if err := readTable(c.text(4), depth, func(name string, value any) { fields[name] = value }); err != nil {
			c.fail(err)
		}
		return fields
	default:
		c.fail(fmt.Errorf("a header has the unknown type %q", kind))
		return nil
	}
}
