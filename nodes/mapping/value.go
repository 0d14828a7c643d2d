package mapping

import (
	"encoding/json"
	"fmt"

	"flowbridge/internal/expression"
	"flowbridge/internal/message"
)

// A value is an expression, or a list or an object of values.
type value struct {
	// target names the value in errors, and name within its object.
	target, name string
	program      *expression.Program
	parts        []*value
	isObject     bool
}

func (v *value) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", v.target, err)
}

// typed keeps the types of the parts, for a property or a map body.
func (v *value) typed(run *expression.Run, m *message.Message) (any, error) {
	if v.program != nil {
		result, err := run.Eval(v.program, m)
		return result, v.failed(err)
	}
	items, fields := make([]any, 0, len(v.parts)), map[string]any{}
	for _, part := range v.parts {
		result, err := part.typed(run, m)
		if err != nil {
			return nil, err
		}
		items, fields[part.name] = append(items, result), result
	}
	if v.isObject {
		return fields, nil
	}
	return items, nil
}

// verbatim keeps the order of keys, and the spelling of what is copied from the
// body, for a body that is text.
func (v *value) verbatim(run *expression.Run, m *message.Message) (any, error) {
	if v.program != nil {
		result, err := run.EvalVerbatim(v.program, m)
		return result, v.failed(err)
	}
	brackets := "[]"
	if v.isObject {
		brackets = "{}"
	}
	text := []byte{brackets[0]}
	for i, part := range v.parts {
		result, err := part.verbatim(run, m)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		if v.isObject {
			text, _ = message.AppendJSONString(text, part.name) // a flow file is UTF-8
			text = append(text, ':')
		}
		if text, err = message.AppendJSON(text, result); err != nil {
			return nil, part.failed(err)
		}
	}
	return json.RawMessage(append(text, brackets[1])), nil
}

// eachField hands over the named values of headers, properties or vendor.
func (v *value) eachField(run *expression.Run, m *message.Message, set func(name string, value any) error) error {
	for _, part := range v.parts {
		result, err := part.typed(run, m)
		if err != nil {
			return err
		}
		if err := set(part.name, result); err != nil {
			return part.failed(err)
		}
	}
	if v.program == nil {
		return nil
	}
	result, err := run.EvalOrdered(v.program, m)
	object, isObject := expression.AsObject(result)
	if !isObject && result != nil {
		return v.failed(fmt.Errorf("the expression gave %s, not an object", expression.KindOf(result)))
	}
	for _, field := range object.Fields {
		if err := set(field.Name, message.Unordered(field.Value)); err != nil {
			return fmt.Errorf("%s.%.60s: %w", v.target, field.Name, err)
		}
	}
	return v.failed(err)
}
