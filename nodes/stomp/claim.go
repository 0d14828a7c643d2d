package stomp

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"flowbridge/internal/rabbitrules"
	"flowbridge/nodes"
)

// A broker gives later messages to a new connection while a dead one still holds earlier
// ones. So a source first claims its Link.Identity as something that only one connection can have.

// artemisClaims is the topic, to which nothing is sent, that holds the claims on Artemis.
const artemisClaims = "flowbridge.source"

var errMayBeStranded = errors.New("the broker may still have this flow's broken connection, and messages with it; waiting until it " +
	"must have dropped that. A login that may make and delete queues named flowbridge.* waits only when it has to")

// connectAlone fails while the broker has an earlier connection of the same source.
func (sub *subscription) connectAlone(ctx context.Context, link nodes.Link) (*source, error) {
	if !sub.redelivers {
		link.Identity = "" // waiting would only miss more messages
	}
	// STOMP cannot count a queue's consumers, so only time tells that a connection with no claim is gone.
	if err := rabbitrules.CheckNotStranded(link.Identity, func() (int, error) { return 0, errMayBeStranded }); err != nil {
		return nil, nodes.Outage(err)
	}
	// The client id is the claim on ActiveMQ. A durable subscription has its own.
	session, err := sub.dialer.dial(ctx, sub.dialer.connection.Servers, cmp.Or(sub.ClientID, link.Identity))
	if says(err, "already connected from") && sub.ClientID == "" {
		return nil, nodes.Outage(nodes.ErrIdentityInUse)
	} else if err != nil {
		return nil, err
	}
	s := newSource(session, sub, sub.from, link)
	if !s.needsClaim() {
		s.run(link)
		return s, nil
	}

	// A refusal ends the connection, which is no loss to report.
	unheard := link
	unheard.Lost = func(err error) {
		if s.claimed.Load() && link.Lost != nil {
			link.Lost(err)
		}
	}
	s.run(unheard)
	if err = s.claim(ctx); err == nil {
		s.claimed.Store(true)
		rabbitrules.NotOrphaned(link.Identity)
		return s, nil
	}
	_ = session.Close()
	if says(err, "error unsubscribing") {
		err = cmp.Or(s.mayRemoveClaims(ctx), nodes.ErrIdentityInUse)
	}
	locked, heartbeat := says(err, "resource_locked - "), sub.dialer.connection.Heartbeat
	switch {
	// Nor can it tell an orphan from the claim of a second flowbridge, which exactly-once must hold off,
	// or from that of a dead connection with no heartbeats, which the broker may keep for hours.
	case locked && !sub.ExactlyOnce && heartbeat > 0 && rabbitrules.LongOrphaned(link.Identity, heartbeat):
		rabbitrules.Abandon(link.Identity)
		return sub.connectAlone(ctx, link)
	case locked, errors.Is(err, nodes.ErrIdentityInUse):
		return nil, nodes.Outage(nodes.ErrIdentityInUse)
	case !isRefusal(err):
		return nil, fmt.Errorf("cannot claim %s: %w", link.Identity, err)
	}
	return sub.connectUnclaimed(ctx, link)
}

func (s *source) needsClaim() bool {
	return s.link.Identity != "" && (s.dialect == artemis || s.dialect == rabbitMQ)
}

func (s *source) claim(ctx context.Context) error {
	if s.dialect == rabbitMQ {
		return s.Request(ctx, "SUBSCRIBE", header{Name: "id", Value: "claim"}, header{Name: "destination", Value: "/queue/" + rabbitrules.ClaimQueue(s.link.Identity)},
			header{Name: "exclusive", Value: "true"}, header{Name: "durable", Value: "false"}, header{Name: "auto-delete", Value: "true"})
	}
	// Artemis lets any number share a client id or a subscription, but removes none that is in use.
	if err := s.Request(ctx, "UNSUBSCRIBE", s.artemisClaim("claim")...); err != nil {
		return err
	}
	return s.Request(ctx, "SUBSCRIBE", s.artemisClaim("claim")...)
}

// mayRemoveClaims tries it on one that nobody holds, since Artemis does not say why it refuses.
func (s *source) mayRemoveClaims(ctx context.Context) error {
	trial, err := s.dialer.open(ctx, cmp.Or(s.sub.ClientID, s.link.Identity), nodes.Link{})
	if err != nil {
		return err
	}
	defer trial.Close()
	return cmp.Or(trial.Request(ctx, "SUBSCRIBE", s.artemisClaim("trial")...), trial.Request(ctx, "UNSUBSCRIBE", s.artemisClaim("trial")...))
}

// artemisClaim describes a subscription, whose queue Artemis calls CLIENT_ID.NAME.
func (s *source) artemisClaim(name string) []header {
	if s.sub.ClientID != "" {
		name = s.link.Identity + "." + name
	}
	return []header{
		{Name: "id", Value: name}, {Name: "durable-subscription-name", Value: name},
		{Name: "destination", Value: artemisClaims}, {Name: "subscription-type", Value: "MULTICAST"},
	}
}

// connectUnclaimed serves a login that may claim nothing.
func (sub *subscription) connectUnclaimed(ctx context.Context, link nodes.Link) (*source, error) {
	session, err := sub.dialer.open(ctx, sub.ClientID, link)
	if err != nil {
		return nil, err
	}
	return newSource(session, sub, sub.from, link), nil
}
