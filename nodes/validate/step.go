package validate

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/shopspring/decimal"

	"flowbridge/internal/expression"
	"flowbridge/internal/message"
	"flowbridge/nodes"
)

type step struct {
	source []byte
	schema *jsonschema.Schema
}

func (s *step) Reshape() nodes.Reshaping { return nodes.Reshaping{Schema: s.source} }

func (s *step) Apply(run *expression.Run, m *message.Message) (nodes.Result, error) {
	value, _, err := run.Body.Descend(m, nil)
	if err != nil {
		return nodes.Result{}, err
	}
	if !isJSON(value) {
		value, err = asJSON(value)
	}
	if err == nil {
		err = s.schema.Validate(value)
	}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		// The library's order changes from run to run, and a cause must not.
		err = errors.New(slices.Min(faults(invalid, nil)))
	}
	if err != nil {
		return nodes.Result{}, err
	}
	return nodes.Result{Message: m}, nil
}

// isJSON tells whether a value holds only types that the library knows.
func isJSON(value any) bool {
	switch v := value.(type) {
	case nil, bool, string, int64:
		return true
	case float64:
		return !math.IsNaN(v) && !math.IsInf(v, 0)
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !isJSON(item) })
	case map[string]any:
		for _, field := range v {
			if !isJSON(field) {
				return false
			}
		}
		return true
	}
	return false
}

// asJSON copies a value into those types.
func asJSON(value any) (_ any, err error) {
	switch v := value.(type) {
	case nil, bool, string, int64:
		return value, nil
	case []any:
		items := make([]any, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			items[i], err = asJSON(v[i])
		}
		return items, err
	case map[string]any:
		fields := make(map[string]any, len(v))
		for name, field := range v {
			if fields[name], err = asJSON(field); err != nil {
				return nil, err
			}
		}
		return fields, nil
	case int8, int16, int32, uint8, uint16, uint32, uint64, float32, float64, decimal.Decimal:
		digits, err := message.AppendJSON(nil, v)
		return json.Number(digits), err
	}
	return message.Format(value)
}

var (
	listIndex = regexp.MustCompile(`/\d+\b`)
	// The parts of the library's messages that come from the body.
	quotedValue = regexp.MustCompile(`(?s),? but (found|got) [-\d].*$|^.* (is not valid '\w[\w-]*'|not multipleOf \S+)$`)
)

// faults names the field and the rule, and no value or position in a list.
func faults(invalid *jsonschema.ValidationError, found []string) []string {
	keyword := invalid.KeywordLocation[strings.LastIndex(invalid.KeywordLocation, "/")+1:]
	rule := quotedValue.ReplaceAllString(invalid.Message, "$2")
	switch {
	case len(invalid.Causes) > 0 && (keyword == "anyOf" || keyword == "oneOf"):
		rule = "matches none of the forms in " + keyword
	case keyword == "uniqueItems":
		rule = "has items that repeat"
	case keyword == "additionalProperties" && len(invalid.Causes) == 0:
		names := strings.TrimSuffix(strings.TrimPrefix(rule, "additionalProperties "), " not allowed")
		rule = "may not have the field " + slices.Min(strings.Split(names, ", "))
	case len(invalid.Causes) > 0:
		for _, cause := range invalid.Causes {
			found = faults(cause, found)
		}
		return found
	}
	field := strings.ReplaceAll(listIndex.ReplaceAllString(invalid.InstanceLocation, "[*]"), "/", ".")
	return append(found, fmt.Sprintf("body%.100s: %.200s", field, rule))
}
