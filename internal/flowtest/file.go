package flowtest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"flowbridge/flows"
	"flowbridge/internal/message"
	"flowbridge/internal/snapshot"
	"flowbridge/schema"
)

var defaultTime = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type testFile struct {
	path     string
	content  []byte
	cases    []*testCase
	mistakes []schema.Mistake
}

type testCase struct {
	name string
	// written is the case as it stands in the file, and subject its settings on top of the file's.
	written, subject *schema.Value
	now              time.Time
	inputs           []input
	stubs            []stub
	expected         []expectation
}

type input struct {
	// source is nil for the flow's first.
	source  *schema.Value
	message *message.Message
}

type stub struct {
	node      *schema.Value
	responses []response
}

type response struct {
	written *schema.Value
	answer  *message.Message
}

func (f *testFile) mistake(at schema.Position, message, hint string) {
	f.mistakes = append(f.mistakes, schema.Mistake{At: at, Message: message, Hint: hint})
}

func (f *testFile) problems() []flows.Problem { return flows.Explain(f.path, f.content, f.mistakes) }

func parse(path string, content []byte) *testFile {
	f := &testFile{path: path, content: content}
	var root *schema.Value
	if root, f.mistakes = schema.Parse(path, content); f.mistakes != nil {
		return f
	}
	root = cmp.Or(root, &schema.Value{At: schema.Position{File: path, Line: 1, Column: 1}})
	root = root.Without(func(name string) bool { return strings.HasPrefix(name, "x-") })
	tidied := schema.Decoder{Report: func(m schema.Mistake) { f.mistakes = append(f.mistakes, m) }}.Decode("a test file", root, fileSettings{}).Value
	if f.mistakes != nil {
		return f
	}
	cases := tidied.Get("cases")
	if len(cases.Items) == 0 {
		f.mistake(root.KeyAt("cases"), "there are no cases", "add one, with a `name`, an `input` and what to `expect`")
	}
	for i, v := range cases.Items {
		c := f.readCase(v, tidied)
		c.written, f.cases = root.Get("cases").Items[i], append(f.cases, c)
	}
	return f
}

func (f *testFile) readCase(v, file *schema.Value) *testCase {
	c := &testCase{name: v.Get("name").Text, subject: subjectOf(v, file), now: defaultTime}
	if now := c.subject.Get("now"); now != nil {
		var err error
		if c.now, err = time.Parse(time.RFC3339, now.Text); err != nil {
			f.mistake(now.At, "`now` must be a time", "for example, 2030-01-15T09:30:00Z")
		}
	}
	for _, name := range []string{"with", "exits"} {
		if given := c.subject.Get(name); given != nil && c.subject.Get("template") == nil {
			f.mistake(given.At, fmt.Sprintf("`%s` needs a `template`", name), "name the template to test with `template: NAME`")
		}
	}
	if c.subject.Get("template") != nil && c.subject.Get("flow") != nil {
		f.mistake(c.subject.Get("flow").At, "a case tests a `flow` or a `template`, not both", "")
	}
	for _, item := range v.Get("input").Items {
		c.inputs = append(c.inputs, input{item.Get("source"), f.message(item)})
	}
	if len(c.inputs) == 0 {
		f.mistake(v.KeyAt("input"), "the case has no input", "give at least one message, as in `input: {body: {qty: 5}}`")
	}
	for _, field := range cmp.Or(v.Get("stubs"), &schema.Value{}).Fields {
		c.stubs = append(c.stubs, f.readStub(field))
	}
	for _, item := range cmp.Or(v.Get("expect"), &schema.Value{}).Items {
		c.expected = append(c.expected, f.readExpectation(item))
	}
	return c
}

// subjectOf lays a case's settings over the file's. Only `env` is merged.
func subjectOf(own, file *schema.Value) *schema.Value {
	if own.Get("flow") != nil || own.Get("template") != nil {
		file = file.Without(func(name string) bool { return slices.Contains([]string{"flow", "template", "with", "exits"}, name) })
	}
	subject := &schema.Value{At: own.At, Kind: schema.Object}
	for _, setting := range schema.ShapeOf(subjectSettings{}).Settings {
		mine, shared := own.Get(setting.Name), file.Get(setting.Name)
		if setting.Name == "env" && mine != nil && shared != nil {
			mine = snapshot.Object(slices.Concat(mine.Fields, shared.Fields)...) // Get finds the first
		}
		if given := cmp.Or(mine, shared); given != nil {
			subject.Fields = append(subject.Fields, schema.Field{Name: setting.Name, At: given.At, Value: given})
		}
	}
	return subject
}

func (f *testFile) readStub(field schema.Field) stub {
	s := stub{node: &schema.Value{At: field.At, Text: field.Name}}
	for _, v := range field.Value.Items {
		s.responses = append(s.responses, response{v, f.message(v)})
		if v.Get("cause") != nil && v.Get("fail") == nil {
			f.mistake(v.KeyAt("cause"), "`cause` needs a `fail`", "add `fail: refusal`")
		}
	}
	if len(s.responses) == 0 {
		f.mistake(field.At, "the stub has no response", "give an answer such as `{body: {price: 5}}`, or `{fail: refusal}`")
	}
	return s
}

func (f *testFile) message(v *schema.Value) *message.Message {
	m, mistakes := snapshot.Message(v)
	f.mistakes = append(f.mistakes, mistakes...)
	return m
}
