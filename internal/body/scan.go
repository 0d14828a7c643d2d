package body

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"

	"flowbridge/internal/message"
)

// Each scanning function takes the offset at which something starts and returns
// the offset after it, or one of these.
const (
	truncated = -1 - iota
	notUTF8
	noValue
	noKey
	noColon
	noComma
	noDigit
	badEscape
	bareControl
	tooDeep
)

// faults says each in words, but for tooDeep, which is valid JSON.
var faults = map[int]string{
	truncated:   "it ends too soon",
	notUTF8:     "it is not UTF-8",
	noValue:     "a value is missing, or is text with no double quotes",
	noKey:       "a key is missing, or has no double quotes",
	noColon:     "a key has no colon after it",
	noComma:     "what follows a value is neither a comma nor the right closing bracket",
	noDigit:     "a number has no digit after its point or its e",
	badEscape:   "a backslash starts no escape",
	bareControl: "a text holds a line break or another control character that is not escaped",
}

// A bracket opens an object or a list.
type bracket struct {
	start  int32
	closer byte
}

// scanValue checks one JSON value and, if that is an object or a list, notes where its
// own members lie. It is one loop with no call for the usual strings and numbers,
// since a function for each kind of value takes half as long again.
func (d *document) scanValue(i int) int {
	b := d.text
	var depth uint
	for {
		switch c := at(b, i); {
		case c == '"':
			if end := skipPlain(b, i+1); at(b, end) == '"' {
				i = end + 1
			} else {
				i, _ = scanString(b, i)
			}
		case c-'1' < 9:
			end := skipDigits(b, i+1)
			if c = at(b, end); c == '.' || c|0x20 == 'e' {
				end = scanFraction(b, end)
			}
			i = end
		case c == '{' || c == '[':
			if depth == message.MaxDepth {
				return tooDeep
			}
			if depth == 1 && len(d.ends) > 0 && d.ends[i] > 0 {
				i = d.ends[i]
				break
			}
			closer := c + '}' - '{'
			if first := skipSpace(b, i+1); at(b, first) == closer {
				i = first + 1
				break
			}
			depth++
			d.open[depth] = bracket{int32(i), closer}
			goto member
		case c == 't':
			i = scanWord(b, i, "true")
		case c == 'f':
			i = scanWord(b, i, "false")
		case c == 'n':
			i = scanWord(b, i, "null")
		case c == ' ' || c == '\n' || c == '\r' || c == '\t':
			i = skipSpace(b, i)
			continue
		default:
			i = scanNumber(b, i)
		}
		for ; depth <= 1 || at(b, i) != ','; depth, i = depth-1, i+1 {
			if i < 0 || depth == 0 {
				return i
			}
			if depth == 1 {
				d.members[len(d.members)-1].end = int32(i)
			}
			if i = skipSpace(b, i); at(b, i) == ',' {
				break
			}
			if at(b, i) != d.open[depth].closer {
				return unexpected(b, i, noComma)
			}
			if start := int(d.open[depth].start); i-start > d.large && depth > 2 {
				d.ends[start] = i + 1
			}
		}
	member: // i is at the bracket or comma before it
		if i++; depth == 1 {
			if i = d.note(i, d.open[1].closer == '}'); i < 0 {
				return i
			}
		} else if d.open[depth].closer == '}' {
			// The usual key is plain, and has no space around it.
			if at(b, i) == '"' {
				if end := skipPlain(b, i+1); at(b, end) == '"' && at(b, end+1) == ':' {
					i = end + 2
					continue
				}
			}
			if i = scanKey(b, i, new(member)); i < 0 {
				return i
			}
		}
	}
}

// note adds the member that follows from, and returns the start of its value.
func (d *document) note(from int, keyed bool) int {
	if len(d.members) == cap(d.members) {
		d.members = slices.Grow(d.members, len(d.members)) // append would copy a long list five times over
	}
	d.members = append(d.members, member{})
	m, i := &d.members[len(d.members)-1], from
	m.from = int32(from)
	if keyed {
		i = scanKey(d.text, from, m)
	}
	i = skipSpace(d.text, i)
	m.start = int32(i)
	return i
}

// scanKey checks a key and its colon.
func scanKey(b []byte, i int, m *member) int {
	if i = skipSpace(b, i); at(b, i) != '"' {
		return unexpected(b, i, noKey)
	}
	end := skipPlain(b, i+1) + 1
	if at(b, end-1) != '"' {
		if end, m.escaped = scanString(b, i); end < 0 {
			return end
		}
	}
	m.key, m.keyEnd = int32(i), int32(end)
	if i = skipSpace(b, end); at(b, i) != ':' {
		return unexpected(b, i, noColon)
	}
	return i + 1
}

// skipPlain passes the bytes of a string that need no closer look, eight at a
// time. A quote, a backslash, a control character and a byte beyond ASCII each
// leave their high bit set; flipping bit 1 turns the quote into a space, so that one
// subtraction finds it with the control characters. This must stay small enough to inline.
func skipPlain(b []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i >= 0 && i < len(b)-7; i += 8 {
		w := binary.LittleEndian.Uint64(b[i : i+8 : i+8])
		if w = (w | (w ^ 2*ones - '!'*ones) | (w ^ '\\'*ones - ones)) & highs; w != 0 {
			return i + bits.TrailingZeros64(w)>>3
		}
	}
	return i
}

func scanString(b []byte, i int) (end int, escaped bool) {
	for i++; ; {
		i = skipPlain(b, i)
		switch c := at(b, i); {
		case c == '"':
			return i + 1, escaped
		case c == '\\':
			escaped = true
			if i = scanEscape(b, i); i < 0 {
				return i, false
			}
		case c < ' ':
			return unexpected(b, i, bareControl), false
		case c < utf8.RuneSelf:
			i++
		default:
			_, size := utf8.DecodeRune(b[i:])
			if size == 1 {
				return notUTF8, false
			}
			i += size
		}
	}
}

func scanEscape(b []byte, i int) int {
	switch at(b, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		for j := i + 2; j < i+6; j++ {
			if c := at(b, j); c-'0' > 9 && (c|0x20)-'a' > 5 {
				return unexpected(b, j, badEscape)
			}
		}
		return i + 6
	}
	return unexpected(b, i+1, badEscape)
}

func scanNumber(b []byte, i int) int {
	if at(b, i) == '-' {
		i++
	}
	if at(b, i) == '0' {
		i++
	} else if i = scanDigits(b, i, noValue); i < 0 {
		return i
	}
	return scanFraction(b, i)
}

// scanFraction checks what may follow the whole part of a number.
func scanFraction(b []byte, i int) int {
	if at(b, i) == '.' {
		if i = scanDigits(b, i+1, noDigit); i < 0 {
			return i
		}
	}
	if at(b, i)|0x20 != 'e' {
		return i
	}
	if c := at(b, i+1); c == '+' || c == '-' {
		i++
	}
	return scanDigits(b, i+1, noDigit)
}

func scanDigits(b []byte, i, fault int) int {
	if end := skipDigits(b, i); end > i {
		return end
	}
	return unexpected(b, i, fault)
}

func skipDigits(b []byte, i int) int {
	for at(b, i)-'0' <= 9 {
		i++
	}
	return i
}

func scanWord(b []byte, i int, word string) int {
	for j := range len(word) {
		if at(b, i+j) != word[j] {
			return unexpected(b, i+j, noValue)
		}
	}
	return i + len(word)
}

func skipSpace(b []byte, i int) int {
	for uint(i) < uint(len(b)) && b[i] <= ' ' && (b[i] == ' ' || b[i] == '\n' || b[i] == '\r' || b[i] == '\t') {
		i++
	}
	return i
}

// at gives 0, which is valid nowhere in JSON, past the end.
func at(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

func unexpected(b []byte, i, fault int) int {
	if i >= len(b) {
		return truncated
	}
	return fault
}
