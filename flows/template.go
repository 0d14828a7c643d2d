package flows

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"flowbridge/schema"
)

// The limits on expanding templates.
const (
	MaxTemplateDepth = 32
	// MaxExpansion bounds what templates add to one file, as Value.Size counts it.
	MaxExpansion = 32 << 20
	// MaxNodes bounds one flow.
	MaxNodes = 10_000
)

const builtinPath = "(built in)"

//go:embed builtin.yaml
var builtinText string

var builtinTemplates = sync.OnceValue(func() *schema.Value {
	root, _ := schema.Parse(builtinPath, []byte(builtinText)) // tests use each of them
	return root.Get("templates")
})

type template struct {
	value  *schema.Value
	params []param
	// nodes is nil if the template is broken.
	nodes *schema.Value
}

type param struct {
	name   string
	schema *schema.Value
	rule   *schema.Rule
}

// A scope is one use of a template. The nil scope is the flow itself.
type scope struct {
	parent *scope
	use    Use
	// prefix starts the id of each node inside.
	prefix string
	// written holds the parameters as the user gave them, and filled as data.
	written, filled *schema.Value
	data            map[string]any
}

// scopeOf gives the use whose parameters a value sees. A value passed as a
// parameter keeps the scope in which it was written.
func scopeOf(v *schema.Value) *scope {
	s, _ := v.Scope.(*scope)
	return s
}

func (r *report) template(field schema.Field) *template {
	decoded := r.decoder().Decode(field.Name, field.Value, templateSettings{})
	t := &template{value: field.Value}
	for _, p := range fieldsOf(decoded.Value.Get("params")) {
		rule := r.rule(p)
		t.params, decoded.Usable = append(t.params, param{p.Name, p.Value, rule}), decoded.Usable && rule != nil
	}
	if nodes := decoded.Value.Get("nodes"); decoded.Usable && len(nodes.Items) == 0 {
		r.problem(field.At, fmt.Sprintf("the template `%s` has no nodes", field.Name), "")
	} else if decoded.Usable {
		t.nodes = nodes
	}
	return t
}

func (r *report) rule(p schema.Field) *schema.Rule {
	document := p.Value
	if document.Kind == schema.Null {
		document = &schema.Value{Kind: schema.Object}
	} else if document.Kind != schema.Object && document.Kind != schema.Bool {
		r.problem(document.At, fmt.Sprintf("the parameter `%s` must be a JSON Schema", p.Name), "for example, `{type: string}` or `{type: integer, default: 5}`")
		return nil
	}
	if required := document.Get("required"); required != nil && required.Kind == schema.Bool {
		r.problem(document.KeyAt("required"), "a parameter is required unless it has a `default`", "remove `required`; `default: null` makes one optional")
		return nil
	}
	if slips := schema.MisspeltKeywords(document); slips != nil {
		r.add(slips...)
		return nil
	}
	key := string(document.AppendJSON(nil))
	if r.pass.rules[key] == nil {
		rule, mistakes := schema.NewRule("the parameter `"+p.Name+"`", document)
		r.add(mistakes...)
		r.pass.rules[key] = rule
	}
	return r.pass.rules[key]
}

func (b *builder) findTemplate(name *schema.Value) *template {
	b.need(needsTemplate, name.Text)
	if t := b.file.templates[name.Text]; t != nil {
		return t
	}
	if builtin := builtinTemplates().Get(name.Text); builtin != nil {
		return b.template(schema.Field{Name: name.Text, Value: builtin})
	}
	names := slices.Collect(maps.Keys(b.file.templates))
	for _, builtin := range builtinTemplates().Fields {
		names = append(names, builtin.Name)
	}
	slices.Sort(names)
	hint := schema.Suggest(name.Text, slices.Compact(names))
	if schema.Closest(name.Text, names) == "" {
		hint = strings.TrimPrefix(hint+"; ", "; ") + "one from another file needs that file under `import`"
	}
	b.problem(name.At, fmt.Sprintf("there is no template named `%s`", name.Text), hint)
	return nil
}

// instantiate gives the nodes that a `use` stands for, or nil if it is wrong.
func (b *builder) instantiate(use *schema.Value, prefix string) ([]*schema.Value, *scope) {
	name := use.Get("use")
	if name.Kind != schema.String || name.Unknown() || b.expansion > MaxExpansion {
		return nil, nil
	}
	t := b.findTemplate(name)
	if t == nil || t.nodes == nil || !b.mayNest(name) {
		return nil, nil
	}
	s := &scope{parent: b.scope, use: Use{name.Text, name.At}, prefix: prefix}
	if !b.takeParams(s, t, use) {
		return nil, nil
	}
	problems := len(b.problems)
	b.scope, b.used[t] = s, true
	nodes := b.bind(t.nodes, s)
	b.scope = s.parent
	if b.expansion > MaxExpansion {
		b.problem(name.At, fmt.Sprintf("templates add more than the limit of %d MiB to this file", MaxExpansion>>20), "split the file, or use fewer templates inside templates")
	}
	if len(b.problems) > problems || b.expansion > MaxExpansion {
		return nil, nil
	}
	return nodes.Items, s
}

func (b *builder) mayNest(name *schema.Value) bool {
	for s := scopeOf(name); s != nil; s = s.parent {
		if s.use.Template == name.Text && s.use.Position == name.At {
			b.problem(name.At, fmt.Sprintf("the template `%s` uses itself", name.Text), "templates may nest, but not in a circle")
			return false
		}
	}
	depth := 0
	for s := b.scope; s != nil; s = s.parent {
		depth++
	}
	if depth >= MaxTemplateDepth {
		b.problem(name.At, fmt.Sprintf("templates are nested deeper than the limit of %d", MaxTemplateDepth), "")
	}
	return depth < MaxTemplateDepth
}

func (b *builder) takeParams(s *scope, t *template, use *schema.Value) bool {
	given, names, ok := use.Get("with"), []string{}, true
	for _, p := range t.params {
		names = append(names, p.name)
	}
	misspelt := map[string]bool{}
	for _, field := range fieldsOf(given) {
		if !slices.Contains(names, field.Name) {
			b.problem(field.At, fmt.Sprintf("the template `%s` has no parameter `%s`", s.use.Template, field.Name), schema.Suggest(field.Name, names))
			misspelt[schema.Closest(field.Name, names)], ok = true, false
		}
	}
	s.written, s.filled = &schema.Value{Kind: schema.Object}, &schema.Value{Kind: schema.Object}
	for _, p := range t.params {
		written := given.Get(p.name)
		if written == nil {
			written = p.schema.Get("default")
		}
		if written == nil {
			if ok = false; !misspelt[p.name] {
				b.problem(s.use.Position, fmt.Sprintf("the template `%s` needs the parameter `%s`", s.use.Template, p.name), fmt.Sprintf("add `with: {%s: …}`", p.name))
			}
			continue
		}
		filled := converted(b.decoder().Literal(written), written, p.schema)
		b.expansion += filled.Size()
		// A default of null marks a parameter as optional, whatever its type.
		if filled.Kind != schema.Null || p.schema.Get("default") == nil {
			mistakes := p.rule.Check("the parameter `"+p.name+"`", filled)
			b.add(mistakes...)
			ok = ok && mistakes == nil
		}
		s.written.Fields = append(s.written.Fields, schema.Field{Name: p.name, Value: written})
		s.filled.Fields = append(s.filled.Fields, schema.Field{Name: p.name, Value: filled})
	}
	s.data = s.filled.Data().(map[string]any)
	return ok
}

// converted turns text from `${…}` into the number or boolean that a schema asks for.
func converted(filled, written, rule *schema.Value) *schema.Value {
	if rule == nil {
		return filled
	}
	if kind := rule.Get("type"); kind != nil && strings.Contains(written.Text, "${") && slices.Contains([]string{"integer", "number", "boolean"}, kind.Text) {
		return filled.Unquoted()
	}
	for i, item := range filled.Items {
		filled.Items[i] = converted(item, written.Items[i], rule.Get("items"))
	}
	for i, field := range filled.Fields {
		filled.Fields[i].Value = converted(field.Value, written.Fields[i].Value, rule.Get("properties").Get(field.Name))
	}
	return filled
}

// bind copies a template's value into a scope, putting in each whole "{{ params.x }}".
func (b *builder) bind(v *schema.Value, s *scope) *schema.Value {
	if b.expansion += len(v.Text) + 16; b.expansion > MaxExpansion {
		return v
	}
	if match := paramReference.FindStringSubmatch(v.Text); match != nil && match[0] == v.Text {
		if given := b.param(s, s.written, v, 0, match[1]); given != nil {
			b.expansion += given.Size()
			return given
		}
	}
	bound := v.Map(func(_ string, child *schema.Value) *schema.Value { return b.bind(child, s) })
	bound.Scope = s
	return bound
}

// param finds the parameter that v names at an offset, such as "x" or "x.y".
func (r *report) param(s *scope, among, v *schema.Value, offset int, path string) *schema.Value {
	found, ok := among.Find(strings.Split(path, ".")...)
	if ok || found != among && found.Kind == schema.String && found.Unknown() {
		return found
	}
	var names []string
	for _, field := range found.Fields {
		names = append(names, field.Name)
	}
	r.problem(r.within(v, offset+strings.Index(v.Text[offset:], path)), fmt.Sprintf("the template `%s` has no parameter `%s`", s.use.Template, path),
		schema.Suggest(path[strings.LastIndex(path, ".")+1:], names))
	return nil
}

// paramText gives a parameter that is part of a longer text.
func (r *report) paramText(v *schema.Value, offset int, path string) (string, bool) {
	s := scopeOf(v)
	if s == nil {
		r.problem(r.within(v, offset), "`params` exists only inside a template's nodes", "")
		return "", false
	}
	found := r.param(s, s.filled, v, offset, path)
	if found == nil {
		return "", false
	}
	if found.Kind == schema.Null || found.Kind == schema.List || found.Kind == schema.Object {
		r.problem(r.within(v, offset), fmt.Sprintf("the parameter `%s` cannot be part of a text", path), "only text, numbers, true and false can")
		return "", false
	}
	return found.Text, !found.Unknown()
}
