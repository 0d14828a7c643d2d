package queues

import (
	"flowbridge/flows"
	"flowbridge/internal/job"
	"flowbridge/nodes"
)

// A Subscription is a durable subscription, as a flow's source made it.
type Subscription struct {
	Topic   string `json:"topic,omitempty"`
	Durable string `json:"durable,omitempty"`
	Shared  bool   `json:"shared,omitempty"`
	// ClientID is needed only if the source set one.
	ClientID string `json:"client_id,omitempty"`
}

// Plan finds the subscription that a flow of the given name would have.
func (s Subscription) Plan(connection *nodes.Connection, flow string) (*nodes.SourcePlan, error) {
	e := nodes.Endpoint{Connection: connection, Topic: setting(s.Topic), Durable: s.Durable, Shared: s.Shared}
	plan, err := flows.PlanSubscription(flow, Verbatim(s.ClientID), e)
	if err != nil {
		return nil, job.Invalid("%w", err)
	}
	return plan, nil
}
