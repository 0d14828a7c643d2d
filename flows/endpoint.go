package flows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"flowbridge/nodes"
	"flowbridge/schema"
)

// errUnset is what a source or sink says if it is opened although AllowUnset let something pass.
var errUnset = nodes.Outage(errors.New("a value that this node needs is not set"))

func openUnset[T any](context.Context, nodes.Link) (none T, _ error) { return none, errUnset }

// longForm turns `source: stdin` into `source: {stdin: {}}`. It returns nil for a wrong name.
func (l *nodeLoad) longForm(v *schema.Value) *schema.Value {
	if v.Kind != schema.String || v.Unknown() || l.node.Kind != sourceKind && l.node.Kind != sinkKind {
		return v
	}
	name, known := l.fill(v, schema.FormString)
	if names := l.pass.grammar.standalone[l.node.Kind]; !slices.Contains(names, name) {
		hint := l.endpointHint()
		if schema.Closest(name, names) != "" {
			hint = schema.Suggest(name, names)
		}
		if known {
			l.problem(v.At, fmt.Sprintf("`%s` is not a %s", name, l.node.Kind), hint)
		}
		return nil
	}
	return &schema.Value{At: v.At, Kind: schema.Object, Fields: []schema.Field{{Name: name, At: v.At, Value: &schema.Value{At: v.At}}}}
}

func (l *nodeLoad) endpointHint() string {
	return "write `{connection: NAME, queue: NAME}`, or use " + schema.Join("or", l.pass.grammar.standalone[l.node.Kind])
}

// connector finds what a source or sink is on. If that is wrong, ok is false; if
// it depends on a URL that is unset, the connector is nil.
func (l *nodeLoad) connector(settings endpointSettings, own map[string]any, e *nodes.Endpoint) (connector *nodes.Connector, ok bool) {
	*e = nodes.Endpoint{Queue: settings.Queue, Topic: settings.Topic, Declare: settings.Declare, Format: settings.Format}
	if l.value.Get("connection") != nil {
		c := l.findConnection("connection", settings.Connection)
		if c == nil && l.value.Get("connection").Unknown() {
			c = &connection{Connection: &nodes.Connection{Name: settings.Connection}}
		}
		if c == nil {
			return nil, false
		}
		e.Connection, l.node.Connection = c.Connection, c.Connection
		return c.Connector, true
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if connector := l.pass.grammar.connectors[name]; connector != nil && isStandalone(connector) {
			return connector, true
		}
	}
	l.Problem("", fmt.Sprintf("this %s needs a `connection`", l.node.Kind), l.endpointHint())
	return nil, false
}

func (l *nodeLoad) planSource(decoded any) {
	settings, own := schema.Split[sourceSettings](decoded)
	l.node.payload = l.payload(settings.Schema.Value)
	l.node.UniqueID = l.Expression(settings.UniqueID)
	if settings.UniqueID.Value != nil {
		l.node.identity = digest(settings.UniqueID.AppendJSON(l.meaning))
	}
	l.meaning = l.value.Without(func(name string) bool { return name == "unique_id" || name == "schema" }).AppendJSON([]byte(sourceKind))

	var e nodes.Endpoint
	connector, ok := l.connector(settings.endpointSettings, own, &e)
	e.Selector, e.Durable, e.Shared = settings.Selector, settings.Durable, settings.Shared
	e.ExactlyOnce, e.AtMostOnce = l.flow.Delivery == ExactlyOnce, l.flow.Delivery == AtMostOnce
	if e.Topic.Value != nil && (e.Durable == "true" || e.Durable == "false") {
		l.Problem("durable", "`durable` takes the name of a subscription, not "+e.Durable, "write a name, as in `durable: audit`, or leave it out")
	}
	if !ok {
		return
	}
	if connector == nil {
		l.checkDestination(schema.Text{Value: cmp.Or(e.Queue.Value, e.Topic.Value)})
		l.node.Source = &nodes.SourcePlan{Name: e.Connection.Name, Redelivers: true, UniqueIDs: true}
	} else {
		l.node.Source = planSide(l, connector, connector.Source, e, own)
	}
	// Unless it is shared, a durable subscription admits one consumer, and a plain one gives each instance a copy.
	if plan := l.node.Source; plan != nil && !e.Shared && (e.Durable != "" || e.Topic.Value != nil && !plan.Redelivers) {
		plan.Exclusive = true
	}
	if plan := l.node.Source; plan != nil && (plan.Open == nil || l.lacksValues()) {
		plan.Open = openUnset[nodes.Source]
	}
}

func (l *nodeLoad) checkDestination(setting schema.Text) {
	name := l.Text(setting, nil)
	if name == nil {
		return
	}
	if text, fixed := name.Fixed(); fixed && text == "" {
		l.problem(setting.At, "the name of the queue or topic is empty", "")
	} else if !fixed && l.node.Kind == sourceKind {
		l.problem(setting.At, "a source's queue or topic cannot be computed, since there is no message yet", "use a fixed name, ${NAME}, {{ vars.NAME }} or {{ params.NAME }}")
	}
}

func (l *nodeLoad) planSink(decoded any) {
	settings, own := schema.Split[sinkSettings](decoded)
	l.meaning = fmt.Appendf(l.value.AppendJSON(l.meaning), "%t", l.flow.Delivery == ExactlyOnce)
	var e nodes.Endpoint
	if own[replyName] != nil {
		l.planReply(own)
	} else if connector, ok := l.connector(settings.endpointSettings, own, &e); ok {
		e.ExactlyOnce = l.flow.Delivery == ExactlyOnce
		l.node.Sink, l.node.Target = l.sinkPlan(connector, e, own), targetOf(connector, e)
		l.node.Sink = l.concurrent(l.node.Sink, settings.Concurrency)
	}
	if plan := l.node.Sink; plan != nil && (plan.Open == nil || l.lacksValues()) {
		plan.Open = openUnset[nodes.Sink]
	}
}

// sinkPlan works out what it can of a sink whose connector is unknown.
func (l *nodeLoad) sinkPlan(connector *nodes.Connector, e nodes.Endpoint, own map[string]any) *nodes.SinkPlan {
	if connector != nil {
		return planSide(l, connector, connector.Sink, e, own)
	}
	plan := &nodes.SinkPlan{Name: e.Connection.Name}
	if e.Queue.Value != nil || e.Topic.Value != nil {
		name, description := e.Destination(l, nil)
		plan.Name, plan.Address = description, nodes.AddressOf(name)
	}
	return plan
}

// lacksValues keeps a placeholder from being sent to a broker as a name or a password.
func (l *nodeLoad) lacksValues() bool {
	return len(l.unsetAt) > 0 || l.unusable
}

func targetOf(connector *nodes.Connector, e nodes.Endpoint) string {
	switch {
	case e.Connection == nil:
		return connector.Name
	case e.Queue.Value != nil:
		return e.Connection.Name + " queue"
	case e.Topic.Value != nil:
		return e.Connection.Name + " topic"
	}
	return e.Connection.Name
}

// planSide refuses the settings that a side cannot honour, and has it plan the rest.
func planSide[Plan any](l *nodeLoad, connector *nodes.Connector, side *nodes.Side[Plan], e nodes.Endpoint, own map[string]any) *Plan {
	if side == nil {
		l.Problem("connection", fmt.Sprintf("`%s` cannot be a %s", connector.Name, l.node.Kind), "")
		return nil
	}
	problems := len(l.problems)
	if e.Own == nil {
		e.Own = l.ownSettings(connector.Name, side.Settings, own, l.value)
	}
	if e.Queue.Value != nil && e.Topic.Value != nil {
		l.problem(l.value.KeyAt("topic"), fmt.Sprintf("a %s has a `queue` or a `topic`, not both", l.node.Kind), "use two nodes")
	}
	l.checkDestination(schema.Text{Value: cmp.Or(e.Queue.Value, e.Topic.Value)})
	if len(l.problems) > problems {
		return nil
	}
	for setting, given := range map[string]bool{
		"queue": e.Queue.Value != nil, "topic": e.Topic.Value != nil, "selector": e.Selector != "", "durable": e.Durable != "",
		"shared": e.Shared, "declare": l.node.written.Get("declare") != nil, "format": e.Format != "",
	} {
		if given && !slices.Contains(side.Honours, setting) {
			l.problem(l.value.KeyAt(setting), fmt.Sprintf("`%s` cannot honour `%s` on a %s", connector.Name, setting, l.node.Kind), cmp.Or(side.Instead[setting], "remove it"))
		}
	}
	plan := side.Plan(l, e)
	return &plan
}
