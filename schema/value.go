// Package schema describes settings once, on their Go structs, and derives from
// them the JSON Schema of flow files, its validation and their decoding.
package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"
)

// A Value is a piece of a flow file that remembers where it was written.
type Value struct {
	At   Position
	Kind Kind
	// Text is a scalar as the user meant it: a string's content, or the digits
	// of a number, or true, false or null.
	Text   string
	Items  []*Value
	Fields []Field
	// Scope is the loader's note of which use of a template the value belongs to.
	Scope any

	// written is the text before YAML or `${…}` changed it, if they did.
	written string
	// unknown marks a value that is wrong or unset, which nothing more is said of.
	unknown bool
}

// A Field is one entry of an object. Fields keep the order of the file.
type Field struct {
	Name  string
	At    Position
	Value *Value
}

// Kind is a Value's JSON type.
type Kind uint8

// The kinds of Value.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Object
)

// A Position counts lines and columns from 1.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

// Get returns nil unless v is an object with the field.
func (v *Value) Get(name string) *Value {
	if v == nil {
		return nil
	}
	for _, field := range v.Fields {
		if field.Name == name {
			return field.Value
		}
	}
	return nil
}

// A Mistake is something wrong at one place in a file. Its Hint, if any, says what to try.
type Mistake struct {
	At            Position
	Message, Hint string
}

func (p Position) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// Find follows a path of field names and list indexes as far as it leads, and
// tells whether that was to its end.
func (v *Value) Find(path ...string) (*Value, bool) {
	for _, step := range path {
		next := v.Get(step)
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(v.Items) {
			next = v.Items[i]
		}
		if next == nil {
			return v, false
		}
		v = next
	}
	return v, true
}

// KeyAt gives the position of a field's name, or else of v.
func (v *Value) KeyAt(name string) Position {
	if i := slices.IndexFunc(v.Fields, func(f Field) bool { return f.Name == name }); i >= 0 {
		return v.Fields[i].At
	}
	return v.At
}

// Without returns a copy of an object that lacks the fields for which drop is true.
func (v *Value) Without(drop func(name string) bool) *Value {
	rest := *v
	rest.Fields = slices.DeleteFunc(slices.Clone(v.Fields), func(f Field) bool { return drop(f.Name) })
	return &rest
}

// Map returns a copy of v in which each item and field has been through change.
func (v *Value) Map(change func(name string, child *Value) *Value) *Value {
	mapped := *v
	mapped.Items, mapped.Fields = slices.Clone(v.Items), slices.Clone(v.Fields)
	for i, item := range v.Items {
		mapped.Items[i] = change("", item)
	}
	for i, field := range v.Fields {
		mapped.Fields[i].Value = change(field.Name, field.Value)
	}
	return &mapped
}

// Walk visits v and all that it holds, parents first.
func (v *Value) Walk(visit func(*Value)) {
	visit(v)
	for _, item := range v.Items {
		item.Walk(visit)
	}
	for _, field := range v.Fields {
		field.Value.Walk(visit)
	}
}

// Equal tells whether two values, which may be nil, were written alike in one file, on whichever lines.
func (v *Value) Equal(other *Value) bool {
	if v == other || v == nil || other == nil {
		return v == other
	}
	return v.Kind == other.Kind && v.Text == other.Text && v.written == other.written && v.unknown == other.unknown && v.At.File == other.At.File &&
		slices.EqualFunc(v.Items, other.Items, (*Value).Equal) &&
		slices.EqualFunc(v.Fields, other.Fields, func(a, b Field) bool { return a.Name == b.Name && a.Value.Equal(b.Value) })
}

// Size is about the number of bytes that v would take if written out.
func (v *Value) Size() (size int) {
	v.Walk(func(part *Value) {
		size += len(part.Text) + 8
		for _, field := range part.Fields {
			size += len(field.Name)
		}
	})
	return size
}

// UnknownAt stands for a value that cannot be known yet.
func UnknownAt(at Position) *Value { return &Value{At: at, Kind: String, unknown: true} }

// Unknown tells whether v holds a `${…}` that could not be filled in.
func (v *Value) Unknown() (unknown bool) {
	v.Walk(func(part *Value) { unknown = unknown || part.unknown })
	return unknown
}

// Data gives v as expressions see it. A number is an int64 or a float64, or a
// decimal if it fits neither.
func (v *Value) Data() any {
	return v.convert(func(digits string) any {
		if whole, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return whole
		}
		exact := decimal.RequireFromString(digits)
		if float, err := strconv.ParseFloat(digits, 64); err == nil && strings.ContainsAny(digits, ".eE") && decimal.NewFromFloat(float).Equal(exact) {
			return float
		}
		return exact
	})
}

func (v *Value) convert(number func(digits string) any) any {
	switch v.Kind {
	case Bool:
		return v.Text == "true"
	case Number:
		return number(v.Text)
	case String:
		return v.Text
	case List:
		items := make([]any, len(v.Items))
		for i, item := range v.Items {
			items[i] = item.convert(number)
		}
		return items
	case Object:
		fields := make(map[string]any, len(v.Fields))
		for _, field := range v.Fields {
			fields[field.Name] = field.Value.convert(number)
		}
		return fields
	}
	return nil
}

// AppendJSON appends v as compact JSON, with its fields in order.
func (v *Value) AppendJSON(dst []byte) []byte {
	switch v.Kind {
	case Null:
		return append(dst, "null"...)
	case String:
		return appendQuoted(dst, v.Text)
	case List:
		dst = append(dst, '[')
		for i, item := range v.Items {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = item.AppendJSON(dst)
		}
		return append(dst, ']')
	case Object:
		dst = append(dst, '{')
		for i, field := range v.Fields {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = field.Value.AppendJSON(append(appendQuoted(dst, field.Name), ':'))
		}
		return append(dst, '}')
	}
	return append(dst, v.Text...)
}

func appendQuoted(dst []byte, text string) []byte {
	if !strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' }) {
		return append(append(append(dst, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(text) // a string always marshals
	return append(dst, quoted...)
}

// Blank tells whether nothing was written, which YAML reads as null.
func (v *Value) Blank() bool { return v.Kind == Null && v.Text != "" && v.written == "" }
