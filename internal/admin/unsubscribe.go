package admin

import (
	"context"
	"fmt"

	"flowbridge/engine"
	"flowbridge/internal/job"
	"flowbridge/internal/queues"
	"flowbridge/nodes"
)

// UnsubscribeRequest names a Node of a paused Flow, or else describes the source
// that a Flow used to have.
type UnsubscribeRequest struct {
	Flow       string `json:"flow"`
	Node       string `json:"node,omitempty"`
	Connection string `json:"connection,omitempty"`
	queues.Subscription
}

func (s *Service) unsubscribe(ctx context.Context, request UnsubscribeRequest) (Nothing, error) {
	source, err := s.subscription(request)
	if err != nil {
		return Nothing{}, err
	}
	if source == nil || source.Unsubscribe == nil {
		return Nothing{}, job.Invalid("that is not a source with a durable subscription")
	}
	if err := s.engine.Unsubscribe(ctx, request.Flow, source); err != nil {
		return Nothing{}, fmt.Errorf("%s: %w", source.Name, err)
	}
	return Nothing{}, s.audit(ctx, "unsubscribe", request.Flow, source.Name+" "+detailOf(request))
}

func (s *Service) subscription(request UnsubscribeRequest) (*nodes.SourcePlan, error) {
	if request.Node == "" {
		if request.Flow == "" || request.Connection == "" || request.Topic == "" || request.Durable == "" {
			return nil, job.Invalid("name a flow and its node, or else the flow, connection, topic and durable name")
		}
		connection, err := s.connection(request.Connection)
		if err != nil {
			return nil, err
		}
		return request.Plan(connection, request.Flow)
	}
	plan, err := s.plan(request.Flow)
	if err != nil {
		return nil, err
	}
	node, err := nodeOf(plan, request.Node)
	if err != nil {
		return nil, err
	}
	if status, _ := s.engine.FlowStatus(plan.Name); status.State != engine.Paused && node.Source != nil && node.Source.Unsubscribe != nil {
		return nil, fmt.Errorf("the subscription is %w; pause %s first", errInUse, plan.Name)
	}
	return node.Source, nil
}
