package flows

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"flowbridge/internal/expression"
	"flowbridge/schema"
)

// A builtFlow is a Flow with what a later pass needs in order to keep it.
type builtFlow struct {
	*Flow
	at      schema.Position
	written *schema.Value
	needs   []need
	notes   []Problem
	// partial says that the graph itself depends on a value that is unset.
	partial bool
}

// A builder makes the flows of one file, one after another.
type builder struct {
	*report
	file *file
	// expansion counts what templates have added to the file.
	expansion int
	local     *connection
	used      map[*template]bool
	// keepable holds the flows of the file's last good version, by name.
	keepable map[string]*builtFlow

	flow     *builtFlow
	settings *flowSettings
	// entries are the flow's nodes, without the uses of templates, which ids holds too.
	entries []*entry
	ids     map[string]*entry
	// gaps says that some nodes or edges are missing, for a reason already reported.
	gaps bool
}

// build makes a file's flows, unless an earlier pass has.
func (p *pass) build(f *file) *file {
	if f.building != nil {
		return f
	}
	b := &builder{report: p.newReport(), file: f, used: map[*template]bool{}}
	f.building = b.report
	b.learnSecrets(f.report)
	b.findKeepable()
	switch {
	case !f.complete:
	case f.root.Get("flows") != nil:
		b.buildSeveral()
	case len(f.flowFields()) > 0:
		b.buildOne()
	}
	if f.complete {
		b.tryUnused()
	}
	if b.problems = b.finished(b.problems); f.good() {
		f.lastGood = nil
	}
	return f
}

func (b *builder) buildOne() {
	f := b.file
	name := cmp.Or(f.settings.Name, strings.TrimSuffix(filepath.Base(f.path), filepath.Ext(f.path)))
	named, _ := f.root.Find("name")
	written := f.tidied.Without(func(name string) bool { return schema.ShapeOf(flowSettings{}).Setting(name) == nil })
	if !b.keep(name, named.At, written) {
		b.buildFlow(name, named.At, &f.settings.flowSettings, f.tidied)
		b.flow.written = written
		b.flow.conceals(b.fillings)
	}
}

// flowFields gives those of a file's own settings that describe a flow.
func (f *file) flowFields() []schema.Field {
	return f.root.Without(func(name string) bool {
		return name == "description" || name != "name" && schema.ShapeOf(flowSettings{}).Setting(name) == nil
	}).Fields
}

func (b *builder) buildSeveral() {
	for _, field := range b.file.flowFields() {
		b.problem(field.At, fmt.Sprintf("`%s` cannot stand beside `flows`", field.Name), "move it into each flow that needs it")
	}
	for _, field := range fieldsOf(b.file.tidied.Get("flows")) {
		if b.keep(field.Name, field.At, field.Value) {
			continue
		}
		others := len(b.fillings)
		if decoded := b.decoder().Decode(field.Name, field.Value, flowSettings{}); decoded.Value.Kind == schema.Object && !b.full() {
			b.buildFlow(field.Name, field.At, decoded.Settings.(*flowSettings), decoded.Value)
			b.flow.written = field.Value
			b.flow.conceals(append(slices.Clip(b.file.fillings), b.fillings[others:]...))
		}
	}
}

func (b *builder) buildFlow(name string, at schema.Position, settings *flowSettings, v *schema.Value) {
	b.flow = &builtFlow{at: at, Flow: &Flow{
		Name: name, File: b.file.path, Delivery: cmp.Or(settings.Delivery, AtLeastOnce), StrictOrder: settings.Order == "strict",
		Window: settings.InFlight.Messages, WindowBytes: int(settings.InFlight.Bytes),
		Scope: expression.Scope{Vars: b.file.varData, Namespaces: settings.Namespaces},
	}}
	b.file.flows = append(b.file.flows, b.flow)
	b.settings, b.entries, b.ids, b.gaps, b.scope = settings, nil, map[string]*entry{}, false, nil
	if settings.Description.Value != nil {
		b.flow.Description = settings.Description.Text
	}
	b.checkName(at, "a flow's name", name)

	top := b.expandFlow(at, v)
	b.planNodes()
	b.wire(top, nil)
	b.applyOnError(top, b.onError(errorRule{OnError: DefaultOnError}, settings.OnError, v, nil))
	b.endErrorPaths()
	order := b.sorted()
	b.checkReach(at)
	b.checkDelivery(v)
	if b.flow.Delivery == ExactlyOnce {
		b.checkRepeatable(order)
	}
	b.checkBodies(order)
	b.scope, b.flow.partial = nil, b.flow.partial || b.gaps
	b.flow.notes = b.finished(b.flow.notes)
	b.flow.Fingerprint = b.fingerprint()
}

func (b *builder) expandFlow(at schema.Position, v *schema.Value) []*entry {
	nodes, use := v.Get("nodes"), v.Get("use")
	switch {
	case nodes != nil && use != nil:
		b.problem(v.KeyAt("use"), "a flow has `nodes` or `use`, not both", "make `use` one of the nodes")
	case use != nil:
		if items, s := b.instantiate(v, ""); s != nil {
			return b.expand(items, s)
		}
	case v.Get("with") != nil:
		b.problem(v.KeyAt("with"), "`with` needs a `use`", "name the template with `use: NAME`")
	case len(itemsOf(nodes)) > 0:
		return b.expand(nodes.Items, nil)
	case len(b.problems)+len(b.file.problems) == 0:
		b.problem(at, fmt.Sprintf("the flow `%s` has no nodes", b.flow.Name), "add `nodes`, with a source and a sink")
	}
	b.gaps = true
	return nil
}

// checkName keeps names fit for FLOW/NODE, and for logs.
func (b *builder) checkName(at schema.Position, what, name string) {
	if strings.TrimSpace(name) == "" || name == "." || name == ".." || strings.ContainsFunc(name, func(c rune) bool { return c == '/' || unicode.IsControl(c) }) {
		b.problem(at, what+" cannot be empty or only dots, or hold a / or a control character", "")
	}
}

func (b *builder) fingerprint() string {
	f := b.flow
	meaning := fmt.Appendf(nil, "%q %s %t %d %d", f.Name, f.Delivery, f.StrictOrder, f.Window, f.WindowBytes)
	for _, e := range b.entries {
		meaning = fmt.Appendf(meaning, "\n%q %s %s %v %s", e.ID, e.Fingerprint, e.identity, e.OnError.Retry, e.OnError.Then)
		if e.OnError.To != nil {
			meaning = fmt.Appendf(meaning, " %q", e.OnError.To.ID)
		}
		for _, route := range e.To {
			meaning = append(meaning, ';')
			for _, next := range route {
				meaning = fmt.Appendf(meaning, "%q", next.ID)
			}
		}
	}
	return digest(meaning)
}
