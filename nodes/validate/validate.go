// Package validate is the step that checks a body against a JSON Schema.
package validate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"flowbridge/nodes"
	"flowbridge/schema"
)

// Kind is the `validate` node.
var Kind = nodes.StepKind{
	Name:     "validate",
	Doc:      "Checks the body against a JSON Schema. A body that does not meet it is a bad message.",
	Example:  "validate:\n  schema: {type: object, required: [qty]}",
	Settings: settings{},
	Plan:     plan,
}

type settings struct {
	File   schema.Path    `json:"file" short:"true" example:"order.schema.json" doc:"A file that holds the schema, in JSON or YAML."`
	Schema schema.Literal `json:"schema" example:"{type: object, required: [qty]}" doc:"The schema itself."`
}

func plan(load nodes.Load, given any) nodes.StepPlan {
	set, s := given.(*settings), &step{}
	planned := nodes.StepPlan{Step: s}
	setting, path, document := "schema", string(set.File), set.Schema.Value
	switch {
	case (set.File == "") == (document == nil):
		load.Problem("", "`validate` needs either `file` or `schema`", "write validate: order.schema.json")
		return planned
	case document == nil:
		setting = "file"
		if document = read(load, path); document == nil {
			return planned
		}
	case document.Kind == schema.String:
		load.Problem(setting, "`schema` holds the schema itself", "for a file, write validate: "+document.Text)
		return planned
	default:
		path = document.At.File
		// A file may come from elsewhere, with keywords of its own.
		for _, slip := range schema.MisspeltKeywords(document) {
			load.ProblemAt(slip.At, slip.Message, slip.Hint)
		}
	}
	s.source = document.AppendJSON(nil)
	var err error
	if s.schema, err = compile(load, path, s.source); err != nil {
		load.Problem(setting, "this is not a usable JSON Schema: "+explain(err), "")
	}
	return planned
}

// read returns nil if it has reported a problem.
func read(load nodes.Load, path string) *schema.Value {
	content, err := load.ReadFile(schema.Path(path))
	if err != nil {
		load.Problem("", err.Error(), "`validate` takes the file of a JSON Schema, or `{schema: …}`")
		return nil
	}
	document, mistakes := schema.Parse(path, content)
	for _, mistake := range mistakes {
		load.ProblemAt(mistake.At, mistake.Message, mistake.Hint)
	}
	if len(mistakes) > 0 {
		return nil
	}
	if document == nil || document.Kind == schema.Null {
		load.Problem("", "the schema file is empty", "")
		return nil
	}
	return document
}

// compile follows a $ref to another file, and never one to the network.
func compile(load nodes.Load, path string, source []byte) (*jsonschema.Schema, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	const host = "flowbridge"
	address := &url.URL{Scheme: "file", Host: host, Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/")}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat = true
	compiler.LoadURL = func(reference string) (io.ReadCloser, error) {
		target, err := url.Parse(reference)
		if err != nil || target.Scheme != "file" || target.Host != host {
			return nil, fmt.Errorf("%s is not fetched; save it beside the flow and refer to it by a relative path", reference)
		}
		relative, _ := filepath.Rel(filepath.Dir(address.Path), target.Path) // both start at the root
		document := read(load, filepath.Join(filepath.Dir(path), relative))
		if document == nil {
			return nil, fmt.Errorf("it refers to %s", relative)
		}
		return io.NopCloser(bytes.NewReader(document.AppendJSON(nil))), nil
	}
	if err := compiler.AddResource(address.String(), bytes.NewReader(source)); err != nil {
		return nil, err
	}
	return compiler.Compile(address.String())
}

func explain(err error) string {
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		for len(invalid.Causes) > 0 {
			invalid = invalid.Causes[0]
		}
		return "at " + cmp.Or(invalid.InstanceLocation, "/") + ", " + invalid.Message
	}
	return strings.TrimPrefix(cmp.Or(errors.Unwrap(err), err).Error(), "jsonschema: ")
}
