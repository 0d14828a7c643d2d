package flowtest

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"flowbridge/flows"
	"flowbridge/internal/snapshot"
	"flowbridge/schema"
)

// The nodes that a template under test stands between.
const (
	templateSource = "in"
	templateSink   = "out"
)

// subject loads what a case tests, or else notes why it cannot.
func (s *session) subject(f *testFile, c *testCase) *flows.Flow {
	path, env := s.flowFileOf(f.path), c.subject.Get("env")
	if file := c.subject.Get("file"); file != nil {
		path = file.Text
	}
	loader, template := s.loader(env), c.subject.Get("template")
	if template != nil {
		result := loadTemplate(loader, f, c.subject, path)
		if s.note(result); len(result.Flows) == 0 {
			f.lacksValues(result, template.At)
			return nil
		}
		result.Flows[0].File = path
		return result.Flows[0]
	}
	key := fmt.Sprintf("%q %s", path, cmp.Or(env, &schema.Value{}).AppendJSON(nil))
	if s.loaded[key] == nil {
		s.loaded[key] = loader.Load(path)
		s.note(s.loaded[key])
	}
	if len(s.loaded[key].Problems) > 0 {
		return nil
	}
	return f.choose(s.loaded[key], c.subject, path)
}

// loader sees only the test's own environment, so that a test gives the same result anywhere.
func (s *session) loader(env *schema.Value) *flows.Loader {
	return flows.NewLoader(flows.Options{Kinds: s.kinds, AllowUnset: true, LookupEnv: func(name string) (string, bool) {
		if value := env.Get(name); value != nil {
			return value.Text, true
		}
		return "", false
	}})
}

func (f *testFile) choose(result *flows.Result, subject *schema.Value, path string) *flows.Flow {
	if path == "." {
		path = "this folder"
	}
	var names []string
	wanted := subject.Get("flow")
	for _, flow := range result.Flows {
		if wanted == nil && len(result.Flows) == 1 || wanted != nil && wanted.Text == flow.Name {
			return flow
		}
		names = append(names, flow.Name)
	}
	switch {
	case wanted != nil && schema.Closest(wanted.Text, names) == "" && f.lacksValues(result, wanted.At):
	case wanted != nil:
		f.mistake(wanted.At, fmt.Sprintf("%s has no flow named `%s`", path, wanted.Text), schema.Suggest(wanted.Text, names))
	case names != nil:
		f.mistake(subject.At, path+" has several flows, and this case names none", "add `flow: NAME`; "+schema.Suggest("", names))
	case !f.lacksValues(result, subject.At):
		f.mistake(subject.At, path+" has no flow to test", "name a template with `template: NAME`, or the flow's file with `file: PATH`")
	}
	return nil
}

// lacksValues explains a flow that is missing although nothing is wrong with its file.
func (f *testFile) lacksValues(result *flows.Result, at schema.Position) bool {
	lacks := len(result.Problems) == 0 && len(result.Unset) > 0
	if lacks {
		f.mistake(at, "there is no such flow, or it cannot be built without "+strings.Join(result.Unset, ", "), "give values under `env`")
	}
	return lacks
}

// loadTemplate puts a template in a flow, with a source and a sink unless it has its own.
func loadTemplate(loader *flows.Loader, f *testFile, subject *schema.Value, path string) *flows.Result {
	template := subject.Get("template")
	text := func(text string) *schema.Value {
		return &schema.Value{At: template.At, Kind: schema.String, Text: text}
	}
	field := func(name string, v *schema.Value) schema.Field {
		return schema.Field{Name: name, At: template.At, Value: v}
	}
	object := func(fields ...schema.Field) *schema.Value {
		v := snapshot.Object(fields...)
		v.At = template.At
		return v
	}
	sink := func(id *schema.Value) *schema.Value { return object(field("id", id), field("sink", text("discard"))) }

	var imports, exits []*schema.Value
	for _, file := range flows.FilesIn(path) {
		if relative, err := filepath.Rel(filepath.Dir(f.path), file); err == nil {
			file = relative
		}
		imports = append(imports, text(file))
	}
	for _, exit := range cmp.Or(subject.Get("exits"), &schema.Value{}).Items {
		exits = append(exits, sink(exit))
	}
	in := object(field("id", text(templateSource)), field("source", object(field("connection", text("local")), field("queue", text(templateSource)))))
	use, out := object(field("use", template), field("with", subject.Get("with"))), sink(text(templateSink))
	var best *schema.Value
	var fewest int
	for _, nodes := range [][]*schema.Value{{use}, {use, out}, {in, use}, {in, use, out}} {
		root := object(field("name", template), field("import", snapshot.List(imports...)), field("nodes", snapshot.List(slices.Concat(exits, nodes)...)))
		// Only problems need the test file's text, and reading it for every case would be slow.
		result := loader.LoadValue(f.path, nil, root)
		if len(result.Flows) > 0 {
			return result
		}
		if best == nil || len(result.Problems) <= fewest {
			best, fewest = root, len(result.Problems)
		}
	}
	return loader.LoadValue(f.path, f.content, best)
}

// checkNames makes sure that each node which a case names is there, and can do what the case says.
func (f *testFile) checkNames(c *testCase, flow *flows.Flow) {
	check := func(id *schema.Value, what string, fits func(*flows.Node) bool) {
		var ids []string
		for _, node := range flow.Nodes {
			if fits(node) {
				ids = append(ids, node.ID)
			}
		}
		if id != nil && !slices.Contains(ids, id.Text) {
			f.mistake(id.At, fmt.Sprintf("`%s` has no %s with the id `%s`", flow.Name, what, id.Text), schema.Suggest(id.Text, ids))
		}
	}
	for _, in := range c.inputs {
		check(in.source, "source", func(n *flows.Node) bool { return n.Source != nil })
	}
	for _, s := range c.stubs {
		check(s.node, "sink or request", func(n *flows.Node) bool { return n.Sink != nil || n.Answered != nil })
	}
	for _, e := range c.expected {
		if e.ending == delivered {
			check(e.written.Get(string(e.ending)), "sink", func(n *flows.Node) bool { return n.Sink != nil })
		} else {
			check(e.written.Get(string(e.ending)), "node", func(*flows.Node) bool { return true })
		}
	}
}
