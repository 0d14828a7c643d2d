package body

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"flowbridge/internal/message"
)

// DecodeJSON turns JSON text into the types that a message holds.
func DecodeJSON(text []byte) (any, error) { return decodeUnchecked(text, false) }

// DecodeOrdered is DecodeJSON with each object as a message.Ordered.
func DecodeOrdered(text []byte) (any, error) { return decodeUnchecked(text, true) }

func decodeUnchecked(text []byte, ordered bool) (any, error) {
	var d document
	if err := d.load(text); err != nil {
		return nil, err
	}
	return decode(d.raw(root), ordered)
}

// decode takes one value that has been checked, with no space around it.
func decode(text []byte, ordered bool) (any, error) {
	switch c := text[0]; {
	case c == '"':
		return unquote(text), nil
	case c == '-' || c-'0' <= 9:
		return number(text)
	}
	d := decoder{text: text, copied: string(text), ordered: ordered}
	value := d.value()
	return value, d.err
}

type decoder struct {
	text []byte
	// copied is the text again, of which each string without escapes is a part.
	copied string
	i      int
	err    error
	// ordered makes each object a message.Ordered.
	ordered bool
	// fields holds those of all open objects, so that each can be made at its size.
	fields message.Properties
}

func (d *decoder) value() any {
	d.i = skipSpace(d.text, d.i)
	switch d.text[d.i] {
	case '"':
		return d.string()
	case '{':
		return d.object()
	case '[':
		items := []any{}
		for d.more() {
			items = append(items, d.value())
		}
		return items
	case 't':
		d.i += len("true")
		return true
	case 'f':
		d.i += len("false")
		return false
	case 'n':
		d.i += len("null")
		return nil
	}
	start := d.i
	d.i = scanNumber(d.text, start)
	value, err := number(d.text[start:d.i])
	if err != nil {
		d.err = err
	}
	return value
}

func (d *decoder) object() any {
	const usualFields = 8
	outer := len(d.fields)
	d.fields = slices.Grow(d.fields, usualFields)
	for d.more() {
		name := d.string()
		d.i = skipSpace(d.text, d.i) + 1
		value := d.value()
		d.fields = append(d.fields, message.Property{Name: name, Value: value})
	}
	fields := d.fields[outer:]
	if d.fields = d.fields[:outer]; d.ordered {
		return message.NewOrdered(slices.Clone(fields))
	}
	object := make(map[string]any, len(fields))
	for _, field := range fields {
		object[field.Name] = field.Value
	}
	return object
}

// more passes a bracket or a comma, and tells whether a member follows.
func (d *decoder) more() bool {
	if d.i = skipSpace(d.text, d.i); d.text[d.i] != '}' && d.text[d.i] != ']' {
		d.i = skipSpace(d.text, d.i+1)
	}
	if c := d.text[d.i]; c == '}' || c == ']' {
		d.i++
		return false
	}
	return true
}

func (d *decoder) string() string {
	start := d.i
	end, escaped := scanString(d.text, start)
	if d.i = end; escaped {
		return unquote(d.text[start:end])
	}
	return d.copied[start+1 : end-1]
}

// unquote takes a checked string.
func unquote(text []byte) string {
	content := text[1 : len(text)-1]
	if bytes.IndexByte(content, '\\') >= 0 {
		content = unescape(content)
	}
	return string(content)
}

// unescape takes the content of a checked string. Like other readers of JSON, it
// puts U+FFFD in place of half a surrogate pair.
func unescape(content []byte) []byte {
	text, rest := message.AppendUnescaped(make([]byte, 0, len(content)), content)
	for len(rest) > 0 {
		text, rest = message.AppendUnescaped(utf8.AppendRune(text, utf8.RuneError), rest[len(`\ud800`):])
	}
	return text
}
