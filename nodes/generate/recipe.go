package generate

import (
	"fmt"
	"maps"
	"slices"

	"flowbridge/internal/body"
	"flowbridge/internal/expression"
	"flowbridge/internal/message"
	"flowbridge/nodes"
	"flowbridge/schema"
)

const sequence = "sequence"

// A recipe says what a message holds.
type recipe struct {
	properties []property
	// A body is one expression, or else JSON that keeps the file's order of keys.
	whole *expression.Program
	json  []piece
}

type property struct {
	name  string
	value *expression.Program
}

// A piece is JSON text, or else an expression.
type piece struct {
	text  string
	value *expression.Program
}

func recipeOf(load nodes.Load, s *settings) (r recipe) {
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if name == sequence {
			load.Problem("generate.properties."+sequence, "properties.sequence is the message's number", "choose another name")
		}
		r.properties = append(r.properties, property{name, load.Expression(s.Properties[name])})
	}
	switch written := s.Body.Value; {
	case written == nil:
		number, _ := expression.Compile("properties."+sequence, expression.Scope{}) // which always compiles
		r.json = []piece{{text: `{"sequence":`}, {value: number}, {text: "}"}}
	case written.Kind == schema.Object || written.Kind == schema.List:
		r.json = appendPieces(nil, load, written)
	default:
		r.whole = load.Expression(schema.Expression{Value: written})
	}
	return r
}

func appendPieces(pieces []piece, load nodes.Load, v *schema.Value) []piece {
	add := func(text string, item *schema.Value) {
		pieces = appendPieces(append(pieces, piece{text: text}), load, item)
	}
	comma := ""
	switch v.Kind {
	case schema.Object:
		pieces = append(pieces, piece{text: "{"})
		for _, field := range v.Fields {
			name, _ := message.AppendJSONString(nil, field.Name) // a flow file is UTF-8
			add(comma+string(name)+":", field.Value)
			comma = ","
		}
		return append(pieces, piece{text: "}"})
	case schema.List:
		pieces = append(pieces, piece{text: "["})
		for _, item := range v.Items {
			add(comma, item)
			comma = ","
		}
		return append(pieces, piece{text: "]"})
	default:
		return append(pieces, piece{value: load.Expression(schema.Expression{Value: v})})
	}
}

// message gives what it has made so far if an expression fails.
func (r *recipe) message(run *expression.Run, number int64) (*message.Message, error) {
	// Each stage is a new message, since a Run may remember what it has read of one.
	numbered := &message.Message{BodyType: message.None, Properties: message.Properties{{Name: sequence, Value: number}}}
	described := numbered
	if len(r.properties) > 0 {
		described = &message.Message{BodyType: message.None, Properties: numbered.Properties}
	}
	for _, p := range r.properties {
		value, err := run.Eval(p.value, numbered)
		if err != nil {
			return described, nodes.BadMessage(fmt.Errorf("properties.%s: %w", p.name, err))
		}
		if value != nil {
			described.Properties = append(described.Properties, message.Property{Name: p.name, Value: value})
		}
	}
	m := &message.Message{BodyType: message.Text, Properties: described.Properties}
	if err := r.setBody(run, described, m); err != nil {
		return described, nodes.BadMessage(fmt.Errorf("body: %w", err))
	}
	return m, nil
}

func (r *recipe) setBody(run *expression.Run, from, m *message.Message) (err error) {
	if r.whole == nil {
		m.Headers.ContentType = "application/json"
		m.Body, err = r.fillJSON(run, from)
		return err
	}
	value, err := run.EvalOrdered(r.whole, from)
	if err != nil {
		return err
	}
	return body.Replace(m, value)
}

func (r *recipe) fillJSON(run *expression.Run, from *message.Message) ([]byte, error) {
	text := make([]byte, 0, 16*len(r.json))
	for _, p := range r.json {
		if text = append(text, p.text...); p.value == nil {
			continue
		}
		value, err := run.EvalOrdered(p.value, from)
		if err == nil {
			text, err = message.AppendJSON(text, value)
		}
		if err != nil {
			return nil, err
		}
	}
	return text, nil
}
