package flows

import (
	"errors"
	"fmt"

	"flowbridge/nodes"
	"flowbridge/schema"
)

// PlanSource plans a source outside any flow, on the endpoint's connection.
func PlanSource(e nodes.Endpoint) (*nodes.SourcePlan, error) {
	return planAlone("flowbridge", sourceKind, e.Connection.Connector.Source, e, "")
}

// PlanSubscription plans a source as the named flow would, since a durable
// subscription is known by its flow or else by its client id.
func PlanSubscription(flow, clientID string, e nodes.Endpoint) (*nodes.SourcePlan, error) {
	return planAlone(flow, sourceKind, e.Connection.Connector.Source, e, clientID)
}

// PlanSink plans a sink outside any flow, on the endpoint's connection.
func PlanSink(e nodes.Endpoint) (*nodes.SinkPlan, error) {
	return planAlone("flowbridge", sinkKind, e.Connection.Connector.Sink, e, "")
}

func planAlone[Plan any](flow, kind string, side *nodes.Side[Plan], e nodes.Endpoint, clientID string) (*Plan, error) {
	b := &builder{report: NewLoader(Options{}).newPass(nil).newReport(), file: &file{}, settings: &flowSettings{}, flow: &builtFlow{Flow: &Flow{Name: flow}}}
	l := &nodeLoad{builder: b, node: &entry{Node: &Node{ID: kind, Kind: kind}}, value: &schema.Value{}, unsetAt: map[schema.Position]bool{}}
	if clientID != "" {
		if side.Settings == nil {
			return nil, fmt.Errorf("`%s` has no client ids", e.Connection.Connector.Name)
		}
		own := &schema.Value{Kind: schema.Object, Fields: []schema.Field{{Name: "client_id", Value: &schema.Value{Kind: schema.String, Text: clientID}}}}
		e.Own = l.decoder().Decode(e.Connection.Connector.Name, own, side.Settings).Settings
	}
	plan := planSide(l, e.Connection.Connector, side, e, nil)
	var failures []error
	for _, p := range b.finished(b.problems) {
		if p.Hint != "" {
			p.Message += "; " + p.Hint
		}
		failures = append(failures, errors.New(p.Message))
	}
	if failures != nil {
		return nil, errors.Join(failures...)
	}
	return plan, nil
}
