package flows

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowbridge/nodes"
	"flowbridge/schema"
)

// A nodeLoad is the nodes.Load of one node.
type nodeLoad struct {
	*builder
	node *entry
	// value is the node's settings, tidied.
	value *schema.Value
	// meaning gathers all that the plan depends on, for the node's fingerprint.
	meaning []byte
	// unsetAt holds the settings that lack a `${…}`. Nothing can be said of those.
	unsetAt map[schema.Position]bool
	// unusable says that a connection which the node names is wrong, or lacks a value.
	unusable bool
	// strays says that some settings are unknown. One of them may be what seems to be missing.
	strays bool
}

// planNodes plans sinks last, since a reply depends on the sources.
func (b *builder) planNodes() {
	for _, sinks := range []bool{false, true} {
		for _, e := range b.entries {
			if !e.broken && (e.Kind == sinkKind) == sinks && !b.full() {
				b.scope = e.scope
				b.planNode(e)
			}
		}
	}
}

func (b *builder) planNode(e *entry) {
	l := &nodeLoad{builder: b, node: e, meaning: []byte(e.Kind), unsetAt: map[schema.Position]bool{}}
	written, secrets := l.longForm(e.written), map[schema.Position]bool{}
	if written == nil {
		b.flow.partial = true
		return
	}
	decoder := b.decoder()
	decoder.Fill = func(v *schema.Value, form schema.Form) (string, bool) {
		text, known := b.fill(v, form)
		if !known {
			l.unsetAt[v.At] = true
		}
		return text, known
	}
	decoder.Secret = func(v *schema.Value) { secrets[v.At] = true }
	problems := len(b.problems)
	decoded := decoder.Decode(e.Kind, written, b.pass.grammar.settings[e.Kind])
	l.value, e.Settings = decoded.Value, b.pass.shownSettings(e.Kind, e.written, secrets).AppendJSON(nil)
	l.strays = len(b.problems) > problems && len(l.unsetAt) == 0
	switch {
	case !decoded.Usable:
		// A step that takes a list may be one that routes.
		e.broken = slices.ContainsFunc(append([]*schema.Value{written}, written.Items...), func(v *schema.Value) bool { return v.Kind == schema.List || v.Get("to") != nil })
		b.gaps = b.gaps || e.broken
	case b.trial && (e.Kind == sourceKind || e.Kind == sinkKind):
	case e.Kind == sourceKind:
		l.planSource(decoded.Settings)
	case e.Kind == sinkKind:
		l.planSink(decoded.Settings)
	default:
		l.planStep(decoded.Settings)
	}
	e.Fingerprint = digest(l.meaning)
}

func (l *nodeLoad) planStep(settings any) {
	l.meaning = l.value.AppendJSON(l.meaning)
	plan := l.pass.grammar.steps[l.node.Kind].Plan(l, settings)
	if plan.Concurrency != nil {
		plan.Gate = l.concurrent(plan.Gate, *plan.Concurrency)
	}
	l.node.Step, l.node.Gate, l.node.Answered = plan.Step, plan.Gate, plan.Answered
	if plan.Step == nil && (plan.Gate == nil || l.lacksValues()) {
		l.node.Gate = &nodes.SinkPlan{Name: l.node.Kind, Open: openUnset[nodes.Sink]}
		if plan.Gate != nil {
			l.node.Gate.Name, l.node.Gate.Address = plan.Gate.Name, plan.Gate.Address
		}
	}
	if plan.Routes == nil {
		l.gaps = l.gaps || plan.Step == nil && plan.Gate == nil && len(l.problems) > 0
		return
	}
	// A plan names its routes as text, so find where each name was written.
	places := map[string][]*schema.Value{}
	l.value.Walk(func(v *schema.Value) {
		if to := v.Get("to"); to != nil {
			to.Walk(func(name *schema.Value) { places[name.Text] = append(places[name.Text], name) })
		}
	})
	l.node.routes = make([][]*schema.Value, len(plan.Routes))
	for i, route := range plan.Routes {
		for _, name := range route {
			place := &schema.Value{At: l.node.at, Kind: schema.String, Text: name, Scope: l.node.scope}
			if left := places[name]; len(left) > 0 {
				place, places[name] = left[0], left[1:]
			}
			l.node.routes[i] = append(l.node.routes[i], place)
		}
	}
}

func (l *nodeLoad) Problem(setting, message, hint string) {
	switch v, given := l.value.Find(strings.Split(setting, ".")...); {
	case !given && l.strays, given && v.Unknown():
	case v == l.value:
		l.ProblemAt(l.node.at, message, hint)
	default:
		l.ProblemAt(v.At, message, hint)
	}
}

func (l *nodeLoad) ProblemAt(at schema.Position, message, hint string) {
	if !l.unsetAt[at] {
		l.problem(at, message, hint)
	}
}

func (l *nodeLoad) ReadFile(path schema.Path) ([]byte, error) {
	content, err := l.read(string(path))
	l.meaning = append(l.meaning, digest(content)...)
	return content, err
}

func (l *nodeLoad) Certificates(setting string) (*x509.CertPool, []tls.Certificate) {
	given, _ := l.value.Find(strings.Split(setting, ".")...)
	unset := len(l.unset)
	authorities, identity, files := l.certificates(given, given.At)
	l.meaning, l.unusable = append(l.meaning, files...), l.unusable || len(l.unset) > unset
	return authorities, identity
}

func (l *nodeLoad) Watched(path string) bool { return l.pass.watches(path) }

func (l *nodeLoad) Namespaces() map[string]string {
	l.meaning = fmt.Appendf(l.meaning, "%q", l.settings.Namespaces)
	return l.settings.Namespaces
}

func (l *nodeLoad) Names() (flow, node string) {
	l.meaning = fmt.Appendf(l.meaning, "%q%q", l.flow.Name, l.node.ID)
	return l.flow.Name, l.node.ID
}

func (l *nodeLoad) Connection(setting, name string) *nodes.Connection {
	if c := l.findConnection(setting, name); c != nil && c.Connector != nil {
		return c.Connection
	}
	return nil
}

func (l *nodeLoad) findConnection(setting, name string) *connection {
	l.need(needsConnection, name)
	c := l.file.connections[name]
	if c == nil && name == localName && l.pass.grammar.schemes[localName] != nil {
		if l.local == nil {
			l.local = l.connection(schema.Field{Name: localName, Value: &schema.Value{At: l.node.at, Kind: schema.String, Text: localName}})
		}
		c = l.local
	}
	switch names := func() []string { return append(slices.Sorted(maps.Keys(l.file.connections)), localName) }; {
	case c != nil:
		l.meaning, l.unusable = append(l.meaning, c.Fingerprint...), l.unusable || !c.usable
	case l.trial:
		l.unusable = true
	case strings.Contains(name, "://"):
		l.Problem(setting, "`connection` takes a name, not a URL", "declare it at the top, as in `connections: {NAME: URL}`")
	case len(l.file.connections) == 0 && schema.Closest(name, names()) == "":
		l.Problem(setting, fmt.Sprintf("there is no connection named `%s`", name), fmt.Sprintf("declare it at the top, as in `connections: {%s: URL}`, or `import` the file that does", name))
	default:
		l.Problem(setting, fmt.Sprintf("there is no connection named `%s`", name), schema.Suggest(name, slices.Compact(names())))
	}
	return c
}
