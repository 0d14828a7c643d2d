package jms

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"flowbridge/nodes"
)

const unclaimedAdvice = "the provider lets this login set no client id, so later messages may overtake those that a broken connection still holds; " +
	"allow client ids that start with flowbridge.source., or set jms.client_id to one that is allowed"

// openAlone claims the source's Link.Identity as its client id, which a provider gives to one
// connection at a time. So it fails while a dead connection still holds earlier messages.
func (p *sourcePlan) openAlone(ctx context.Context, link nodes.Link, prepare func(context.Context, *session) error) error {
	// A client id would rename a shared subscription.
	if link.Identity == "" || p.client.id != "" || p.endpoint.Shared || !p.redelivers {
		return p.provider.open(ctx, link, p.client, prepare)
	}
	err := p.provider.open(ctx, link, clientID{id: link.Identity}, prepare)
	// Some clients log in only when they set the id, so the fault may not be the id's.
	if !refusesClientID(err) || p.visit(ctx, link, clientID{}, nil) != nil {
		return err
	}
	// JMS has one exception for an id that is in use and for one that is not allowed. A look-alike tells them apart.
	lookAlike := fmt.Sprintf("%.*s_%03d", max(len(link.Identity)-4, 0), link.Identity, rand.N(1000))
	switch other := p.visit(ctx, link, clientID{id: lookAlike}, nil); {
	case other == nil && badClientID.MatchString(err.Error()):
		return nodes.Outage(nodes.ErrIdentityInUse)
	case !refusesClientID(other):
		return err
	}
	if err = p.provider.open(ctx, link, clientID{}, prepare); err == nil {
		link.Notice(unclaimedAdvice)
	}
	return err
}

func refusesClientID(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.stage == "client id"
}
