package flows

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"flowbridge/schema"
)

// An entry is one item of a list of nodes: a node, or the use of a template.
type entry struct {
	*Node
	// at is the kind key, and written is what stands under it.
	at      schema.Position
	written *schema.Value
	// common holds id, to, on_error, use and with, and settings the same, decoded.
	common   *schema.Value
	settings *nodeSettings
	scope    *scope
	// inner are the entries that a use stands for.
	inner []*entry
	// broken says that what the entry is, or where it leads, is unknown.
	broken bool

	// The rest is found as the flow is planned and wired.

	programs []compiled
	// routes holds the names that a step's routes lead to.
	routes [][]*schema.Value
	// identity is the part of a source's meaning that Open does not depend on.
	identity string
	payload  *body
	next     []edge
	failsTo  *edge
}

// An edge leads to a node, and remembers where that was said.
type edge struct {
	*entry
	at schema.Position
}

// expand reads a list of nodes, and those of the templates that it uses.
func (b *builder) expand(items []*schema.Value, s *scope) (list []*entry) {
	prefix := ""
	if b.scope = s; s != nil {
		prefix = s.prefix
	}
	list = b.readEntries(items)
	b.nameEntries(list, prefix)
	for _, e := range list {
		if len(b.ids) > MaxNodes {
			if !b.gaps {
				b.scope = nil
				b.problem(b.flow.at, fmt.Sprintf("the flow has more than the limit of %d nodes", MaxNodes), "split it into several flows")
			}
			e.broken = true
		}
		if b.scope = s; e.Kind == useKind && !e.broken {
			before := len(b.flow.Nodes)
			if items, inner := b.instantiate(e.common, e.ID+"/"); inner != nil {
				e.inner = b.expand(items, inner)
			}
			e.broken = e.inner == nil
			for _, inner := range b.flow.Nodes[before:] {
				inner.Counted = inner.Counted || e.Counted
			}
		}
		if b.gaps = b.gaps || e.broken; e.inner == nil {
			b.entries, b.flow.Nodes = append(b.entries, e), append(b.flow.Nodes, e.Node)
		}
	}
	return list
}

func (b *builder) readEntries(items []*schema.Value) (list []*entry) {
	for _, item := range items {
		// A parameter may stand for a run of nodes.
		if item.Kind == schema.List && b.scope != nil {
			for _, passed := range item.Items {
				list = append(list, b.readEntry(passed))
			}
		} else {
			list = append(list, b.readEntry(item))
		}
	}
	return list
}

func (b *builder) readEntry(v *schema.Value) *entry {
	e := &entry{Node: &Node{}, at: v.At, scope: b.scope, common: &schema.Value{}, settings: &nodeSettings{}, broken: true}
	for s := b.scope; s != nil && s.prefix != ""; s = s.parent {
		e.Template = s.use.Template
	}
	g := b.pass.grammar
	if v.Kind != schema.Object || len(v.Fields) == 0 {
		hint := "for example, `- source: stdin` or `- filter: body.qty > 0`"
		if kind, _, found := strings.Cut(v.Text, ":"); found && slices.Contains(g.kinds, kind) {
			hint = "put a space after the colon"
		}
		if !v.Unknown() {
			b.problem(v.At, "a node is an object with a kind key", hint)
		}
		return e
	}
	isCommon := func(name string) bool { return schema.ShapeOf(e.settings).Setting(name) != nil }
	var strays []schema.Field
	for _, field := range v.Fields {
		switch isKind := slices.Contains(g.kinds, field.Name); {
		case isKind && e.Kind == "":
			e.Kind, e.at, e.written, e.broken = field.Name, field.At, field.Value, false
			if scopeOf(field.Value) != scopeOf(v) {
				e.at = field.Value.At // all of it is a parameter, so the fault is with the use
			}
		case isKind || !isCommon(field.Name):
			strays = append(strays, field)
		}
	}
	for _, stray := range strays {
		b.refuseStray(e, stray)
		e.broken = true
	}
	if e.Kind == "" && strays == nil {
		b.problem(v.At, "this node has no kind", "add one of "+schema.Join("or", g.kinds))
	}
	if common := v.Without(func(name string) bool { return !isCommon(name) }); len(common.Fields) > 0 {
		decoded := b.decoder().Decode("a node", common, nodeSettings{})
		e.common, e.settings = decoded.Value, decoded.Settings.(*nodeSettings)
		b.gaps = b.gaps || !decoded.Usable
	}
	if e.common.Get("with") != nil && e.Kind != useKind && e.Kind != "" {
		b.problem(v.KeyAt("with"), "`with` needs a `use`", "only templates take parameters")
	}
	return e
}

func (b *builder) refuseStray(e *entry, stray schema.Field) {
	g, common := b.pass.grammar, []string{"id", "to", "on_error", "with"}
	message := fmt.Sprintf("`%s` is not a setting of a node", stray.Name)
	switch settings := g.settings[e.Kind]; {
	case e.Kind == "":
		hint := schema.Suggest(stray.Name, g.kinds)
		if schema.Closest(stray.Name, common) != "" {
			hint = schema.Suggest(stray.Name, common)
		} else if stray.Name == "template" || b.file.templates[stray.Name] != nil {
			hint = "to put a template in, write `use: NAME`, and its parameters under `with`"
		}
		b.problem(stray.At, fmt.Sprintf("`%s` is not a kind of node", stray.Name), hint)
	case settings != nil && schema.ShapeOf(settings).Setting(stray.Name) != nil:
		b.problem(stray.At, message, fmt.Sprintf("it belongs under `%s`; indent it further", e.Kind))
	case slices.Contains(g.kinds, stray.Name):
		b.problem(stray.At, fmt.Sprintf("a node has one kind, and this is both `%s` and `%s`", e.Kind, stray.Name), "start a new node with `- `")
	case e.Kind == useKind && schema.Closest(stray.Name, common) == "":
		b.problem(stray.At, message, "a template's parameters go under `with`")
	default:
		b.problem(stray.At, message, schema.Suggest(stray.Name, common))
	}
}

// nameEntries gives out the ids that were asked for first, so that no made-up id takes one.
func (b *builder) nameEntries(list []*entry, prefix string) {
	for _, e := range list {
		id := e.common.Get("id")
		if id == nil || id.Kind != schema.String {
			continue
		}
		b.checkName(id.At, "an id", id.Text)
		if other := b.ids[prefix+id.Text]; other != nil {
			b.problem(id.At, fmt.Sprintf("the id `%s` is already used, on line %d", id.Text, other.common.Get("id").At.Line), "give each node its own")
			b.gaps = true
			continue
		}
		e.ID = prefix + id.Text
		b.ids[e.ID] = e
	}
	counts := map[string]int{}
	for _, e := range list {
		name := e.Kind
		if name == useKind {
			name = e.settings.Use
		}
		for e.ID == "" || b.ids[e.ID] != e {
			if counts[name]++; counts[name] == 1 && name != "" {
				e.ID = prefix + name
			} else {
				e.ID = prefix + name + "-" + strconv.Itoa(counts[name])
			}
			if b.ids[e.ID] == nil {
				b.ids[e.ID], e.Counted = e, true
			}
		}
	}
}
