package envelope

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"flowbridge/internal/message"
)

// A reader walks JSON in one pass. encoding/json cannot do this job: it replaces
// what is not Unicode in silence, and is too slow for a search of the dead letters.
type reader struct {
	data     []byte
	at       int
	maxDepth int
}

// peek skips white space and gives the next byte, or 0 at the end.
func (r *reader) peek() byte {
	for ; r.at < len(r.data); r.at++ {
		if c := r.data[r.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (r *reader) take(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.at++
	return true
}

func (r *reader) expected(what string) error {
	if r.at >= len(r.data) {
		return fmt.Errorf("expected %s, but the text ends", what)
	}
	found, _ := utf8.DecodeRune(r.data[r.at:])
	return fmt.Errorf("expected %s at byte %d, found %q", what, r.at+1, found)
}

// list calls item at each element.
func (r *reader) list(item func() error) error { return r.sequence('[', ']', "a list", item) }

// object calls field at each value, and puts the name before its error.
func (r *reader) object(field func(name string) error) error {
	return r.sequence('{', '}', "an object", func() error {
		name, err := r.quoted()
		if err != nil {
			return err
		}
		if !r.take(':') {
			return r.expected("a colon")
		}
		if err = field(string(name)); err != nil && !errors.Is(err, errTooDeep) {
			return fmt.Errorf("%.80s: %w", name, err)
		}
		return err
	})
}

func (r *reader) sequence(open, end byte, what string, item func() error) error {
	if !r.take(open) {
		return r.expected(what)
	}
	for first := true; !r.take(end); first = false {
		if !first && !r.take(',') {
			return r.expected("a comma or " + string(end))
		}
		if err := item(); err != nil {
			return err
		}
	}
	return nil
}

// quoted reads a string. The result may be part of the input.
func (r *reader) quoted() ([]byte, error) {
	if !r.take('"') {
		return nil, r.expected("text in double quotes")
	}
	data, start, end, escaped := r.data, r.at, r.at, false
	for ; end < len(data); end++ {
		if c := data[end]; c == '\\' {
			escaped = true
			end++
		} else if c == '"' || c < ' ' {
			break
		}
	}
	if r.at = end; end >= len(r.data) || r.data[end] != '"' {
		return nil, r.expected("a closing quote")
	}
	r.at++
	text := r.data[start:end]
	if !utf8.Valid(text) {
		return nil, fmt.Errorf("the text at byte %d is not UTF-8; save it as UTF-8, or use base64", start)
	}
	if !escaped {
		return text, nil
	}
	text, rest := message.AppendUnescaped(make([]byte, 0, len(text)), text)
	if len(rest) > 0 {
		return nil, fmt.Errorf(`%.6s is not a character's escape; write a backslash as \\`, rest)
	}
	return text, nil
}

// word reads a number, true, false or null.
func (r *reader) word() ([]byte, error) {
	r.peek()
	rest := r.data[r.at:]
	if end := bytes.IndexAny(rest, ",]} \t\r\n\"[{"); end >= 0 {
		rest = rest[:end]
	}
	if !json.Valid(rest) {
		return nil, r.expected("a JSON value")
	}
	r.at += len(rest)
	return rest, nil
}

// skip passes over one value without checking what is inside it.
func (r *reader) skip() error {
	for depth := 0; ; {
		var err error
		switch c := r.peek(); {
		case c == '"':
			_, err = r.quoted()
		case c == '{' || c == '[':
			depth++
			r.at++
		case depth == 0 || c == 0:
			_, err = r.word()
		case c == '}' || c == ']':
			depth--
			r.at++
		default:
			r.at++
		}
		if err != nil || depth == 0 {
			return err
		}
	}
}
