package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"flowbridge/nodes"
)

var errRedefined = errors.New("the topic or selector of this durable subscription has changed, and the broker would discard what waits in it")

type openSource = func(context.Context, nodes.Link) (nodes.Source, error)

// guardSubscription opens a durable subscription only as it was made, unless the operator has resumed the flow since being told.
func (in *inlet) guardSubscription(open openSource) openSource {
	f, subscription, mayReplace := in.flow, in.node.Source.Subscription, in.mayReplace
	if subscription.Name == "" {
		return open
	}
	return func(ctx context.Context, link nodes.Link) (nodes.Source, error) {
		notes, key := f.engine.options.Store, subscriptionKey(f.name, subscription.Name)
		definition := fmt.Appendf(nil, "%x", sha256.Sum256([]byte(subscription.Definition)))
		known, err := notes.Note(ctx, key)
		switch {
		case err != nil:
			return nil, nodes.Outage(err)
		case string(known) == string(definition):
			return open(ctx, link)
		case len(known) > 0 && !mayReplace:
			return nil, nodes.Outage(fmt.Errorf("%w; change it back, give `durable` a new name, or go ahead with `flowbridge resume %s`", errRedefined, f.name))
		}
		// One that the broker refuses, as for a mistake in its selector, has replaced nothing.
		source, err := open(ctx, link)
		if err != nil {
			return nil, err
		}
		if err := notes.SetNote(ctx, key, definition); err != nil {
			return nil, nodes.Outage(errors.Join(err, source.Close()))
		}
		return source, nil
	}
}

// Unsubscribe removes a durable subscription, and the note of how a flow made it, which frees its name.
func (e *Engine) Unsubscribe(ctx context.Context, flow string, source *nodes.SourcePlan) error {
	if err := source.Unsubscribe(ctx); err != nil {
		return err
	}
	return e.options.Store.SetNote(ctx, subscriptionKey(flow, source.Subscription.Name), nil)
}

func subscriptionKey(flow, name string) string { return fmt.Sprintf("subscription %q %q", flow, name) }

func (f *flow) allowReplacingSubscriptions() {
	for _, in := range f.inlets {
		if errors.Is(in.problem, errRedefined) {
			in.mayReplace, in.retryAt = true, f.now
		}
	}
}
