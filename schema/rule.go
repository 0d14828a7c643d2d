package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// A Rule is a JSON Schema that a user wrote.
type Rule struct{ compiled *jsonschema.Schema }

// NewRule compiles a schema that refers to no other.
func NewRule(name string, document *Value) (*Rule, []Mistake) {
	const address = "flowbridge:///rule"
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat = true
	compiler.LoadURL = func(string) (io.ReadCloser, error) {
		return nil, errors.New("`$ref` may point only inside this schema")
	}
	_ = compiler.AddResource(address, bytes.NewReader(document.AppendJSON(nil))) // it is valid JSON
	compiled, err := compiler.Compile(address)
	if err != nil {
		return nil, mistakesOf(causes(errors.Unwrap(err)), document, name+" is not a valid JSON Schema")
	}
	return &Rule{compiled}, nil
}

// Check says how a value, which messages call name, breaks the rule.
func (r *Rule) Check(name string, v *Value) []Mistake {
	data := v.convert(func(digits string) any { return json.Number(digits) })
	return mistakesOf(causes(r.compiled.Validate(data)), v, name+" is wrong")
}

func mistakesOf(failures []failure, root *Value, lead string) (mistakes []Mistake) {
	for _, f := range failures {
		v, _ := root.Find(f.path...)
		if v.unknown {
			continue
		}
		m := Mistake{At: v.At, Message: lead + ": " + f.message}
		if f.keyword == "format" {
			m.Message = lead + ": it is " + f.message[strings.LastIndex(f.message, "not valid"):] // without the value
		}
		if f.keyword == "anyOf" && slices.Contains(f.path, "type") {
			m.Hint = Suggest(v.Text, []string{"string", "integer", "number", "boolean", "array", "object", "null"})
		}
		mistakes = append(mistakes, m)
	}
	return mistakes
}

// A failure is one keyword that one value does not meet.
type failure struct {
	path             []string
	keyword, message string
}

func causes(err error) (failures []failure) {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		if err != nil {
			return []failure{{message: err.Error()}}
		}
		return nil
	}
	f := failure{keyword: path.Base(invalid.KeywordLocation), message: invalid.Message}
	if f.message == "anyOf failed" || f.message == "oneOf failed" {
		f.message = "it has none of the allowed forms"
	} else if len(invalid.Causes) > 0 {
		for _, cause := range invalid.Causes {
			failures = append(failures, causes(cause)...)
		}
		return failures
	}
	for _, step := range strings.Split(invalid.InstanceLocation, "/")[1:] {
		step, _ = url.PathUnescape(step)
		f.path = append(f.path, strings.NewReplacer("~1", "/", "~0", "~").Replace(step))
	}
	return []failure{f}
}
