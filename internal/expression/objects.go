package expression

import (
	"errors"

	"github.com/expr-lang/expr/ast"

	"flowbridge/internal/message"
)

// An object is a message.Ordered if it was read from text or built here, and else a map.

func fieldOf(object any, name string) (value any, found bool) {
	if ordered, ok := object.(message.Ordered); ok {
		return ordered.Get(name)
	}
	value, found = object.(map[string]any)[name]
	return value, found
}

// AsObject sorts the fields of a map, so that a result does not change from run to run.
func AsObject(value any) (message.Ordered, bool) {
	if fields, ok := value.(map[string]any); ok {
		return message.NewOrdered(message.Sorted(fields)), true
	}
	object, ok := value.(message.Ordered)
	return object, ok
}

// object lowers {name: value, …}.
func (l *lowering) object(n *ast.MapNode) ast.Node {
	var parts []ast.Node
	written := map[string]bool{}
	for _, pair := range n.Pairs {
		pair := pair.(*ast.PairNode)
		if name, ok := pair.Key.(*ast.StringNode); ok {
			if written[name.Value] {
				return l.refuse(pair.Value, "the field `"+name.Value+"` is given twice", "")
			}
			written[name.Value] = true
		}
		parts = append(parts, l.key(pair.Key), l.lower(pair.Value))
	}
	return built(invoke(func(parts ...any) any {
		fields := make(message.Properties, len(parts)/2)
		for i := range fields {
			fields[i] = message.Property{Name: parts[2*i].(string), Value: parts[2*i+1]}
		}
		return message.NewOrdered(fields)
	}, parts...))
}

func (l *lowering) key(n ast.Node) ast.Node {
	if _, isText := n.(*ast.StringNode); isText {
		return n
	}
	return invoke(func(value any) any {
		name, ok := fieldName(value)
		if !ok {
			panic(wrongKind(n, value, kindText))
		}
		return name
	}, l.lower(n))
}

func eachField(entry func(name string, value any) any) implementation {
	return unary(func(object message.Ordered) ([]any, error) {
		entries := make([]any, len(object.Fields))
		for i, field := range object.Fields {
			entries[i] = entry(field.Name, field.Value)
		}
		return entries, nil
	})
}

func merge(_ *Run, objects []any) (any, error) {
	var fields message.Properties
	for _, object := range objects {
		fields = append(fields, object.(message.Ordered).Fields...)
	}
	return message.NewOrdered(fields), nil
}

func fromPairs(pairs []any) (object message.Ordered, _ error) {
	errNoPair := errors.New("an item is not a list of a name and a value")
	for _, item := range pairs {
		pair, _ := item.([]any)
		if len(pair) != 2 {
			return object, errNoPair
		}
		name, ok := fieldName(pair[0])
		if !ok {
			return object, errNoPair
		}
		object.Set(name, pair[1])
	}
	return object, nil
}

func groupPairs(pairs []any) (groups message.Ordered, _ error) {
	for _, pair := range pairs {
		item, key := unpair(pair)
		name, err := toString(key)
		if err != nil {
			return groups, err
		}
		earlier, _ := groups.Get(name)
		group, _ := earlier.([]any)
		groups.Set(name, append(group, item))
	}
	return groups, nil
}
