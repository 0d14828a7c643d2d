// Package split is the step that makes one message of each item of a list.
package split

import (
	"fmt"
	"strconv"

	"flowbridge/internal/body"
	"flowbridge/internal/expression"
	"flowbridge/internal/message"
	"flowbridge/nodes"
	"flowbridge/schema"
)

// Kind is the `split` node.
var Kind = nodes.StepKind{
	Name:     "split",
	Doc:      "Makes one message of each item of a list, with the item as its body.",
	Example:  "split: body.items",
	Settings: settings{},
	Plan:     plan,
}

type settings struct {
	Items schema.Expression `json:"items" short:"true" required:"true" example:"body.items" doc:"An expression that gives the list. An empty list drops the message."`
}

func plan(load nodes.Load, given any) nodes.StepPlan {
	items := given.(*settings).Items
	list := load.Expression(items)
	if list != nil {
		value, fixed := list.Fixed()
		if _, isList := value.([]any); fixed && !isList {
			load.ProblemAt(items.At, "this is always "+expression.KindOf(value)+", never a list", "write a path such as body.items, with no inner quotes around it")
		}
	}
	return nodes.StepPlan{Step: step{list}}
}

// maxParts bounds memory: all the parts of a message exist at once.
const maxParts = 1_000_000

type step struct{ list *expression.Program }

func (step) Reshape() nodes.Reshaping { return nodes.Reshaping{Unknown: true} }

func (s step) Apply(run *expression.Run, m *message.Message) (nodes.Result, error) {
	path, isPath := s.list.BodyPath()
	if isPath {
		if items, err := run.Body.Items(m, path); err != nil {
			return nodes.Result{}, err
		} else if items != nil {
			return parts(m, items, body.SetItem)
		}
	}
	evaluate := run.EvalOrdered
	if body.IsData(m) {
		evaluate = run.Eval
	}
	value, err := evaluate(s.list, m)
	if err != nil {
		return nodes.Result{}, err
	}
	items, isList := value.([]any)
	if !isList {
		return nodes.Result{}, fmt.Errorf("the expression gave %s, not a list", expression.KindOf(value))
	}
	return parts(m, items, body.Replace)
}

func parts[T any](m *message.Message, items []T, setBody func(*message.Message, T) error) (result nodes.Result, _ error) {
	if len(items) > maxParts {
		return result, fmt.Errorf("the list has more than %d items", maxParts)
	}
	result.Parts = make([]*message.Message, 0, len(items))
	for i, item := range items {
		part := new(*m)
		if err := setBody(part, item); err != nil {
			return nodes.Result{}, err
		}
		// Without an id of its own, "-1" would make the parts of all messages twins.
		if id := m.Headers.MessageID; id != "" {
			part.Headers.MessageID = id + "-" + strconv.Itoa(i+1)
		}
		result.Parts = append(result.Parts, part)
	}
	return result, nil
}

// Sequential lets the engine stop after a message that has filled its memory with parts.
func (step) Sequential() {}

// Splits tells the engine to bound the parts that are in flight.
func (step) Splits() {}
