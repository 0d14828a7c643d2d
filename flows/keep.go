package flows

import (
	"maps"
	"slices"

	"flowbridge/schema"
)

// A need is a definition that a flow looked for while it was built, found or not.
type need struct {
	kind needKind
	// name is empty for all vars.
	name string
}

type needKind uint8

const (
	needsConnection needKind = iota
	needsTemplate
	needsVar
)

func (b *builder) need(kind needKind, name string) {
	if n := (need{kind, name}); !slices.Contains(b.flow.needs, n) {
		b.flow.needs = append(b.flow.needs, n)
	}
}

// findKeepable notes the flows of the file's last good version, unless a file that they read has changed.
func (b *builder) findKeepable() {
	old := b.file.lastGood
	if old == nil {
		return
	}
	for _, in := range old.building.inputs {
		if !b.pass.unchanged(in) {
			return
		}
	}
	b.keepable = make(map[string]*builtFlow, len(old.flows))
	for _, built := range old.flows {
		b.keepable[built.Name] = built
	}
	maps.Copy(b.inputs, old.building.inputs)
	b.unset = append(b.unset, old.building.unset...)
}

// keep takes over a flow that is written as before, and whose needs are met as before.
// So an edit to a library rebuilds only the flows that use what was edited.
func (b *builder) keep(name string, at schema.Position, written *schema.Value) bool {
	old := b.keepable[name]
	if old == nil || !old.written.Equal(written) || old.notes != nil && old.at != at || slices.ContainsFunc(old.needs, b.redefined) {
		return false
	}
	for _, n := range old.needs {
		if n.kind == needsTemplate {
			b.used[b.file.templates[n.name]] = true
		}
	}
	kept := *old
	kept.at, kept.written = at, written
	b.file.flows = append(b.file.flows, &kept)
	return true
}

func (b *builder) redefined(n need) bool {
	old, now := b.file.lastGood, b.file
	switch {
	case n.kind == needsConnection:
		was, is := old.connections[n.name], now.connections[n.name]
		return was != is && (was == nil || is == nil || was.Fingerprint != is.Fingerprint)
	case n.kind == needsTemplate:
		was, is := old.templates[n.name], now.templates[n.name]
		return was != is && (was == nil || is == nil || !b.pass.alike(was.value, is.value))
	case n.name == "":
		return !maps.EqualFunc(old.vars, now.vars, b.pass.alike)
	}
	return !b.pass.alike(old.vars[n.name], now.vars[n.name])
}

// alike spares a large definition from being compared for each flow that needs it.
func (p *pass) alike(old, now *schema.Value) bool {
	pair := [2]*schema.Value{old, now}
	if _, known := p.compared[pair]; !known {
		p.compared[pair] = old.Equal(now)
	}
	return p.compared[pair]
}
