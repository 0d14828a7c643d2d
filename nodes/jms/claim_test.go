package jms

import (
	"errors"
	"testing"

	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
	"flowbridge/schema"
)

func TestALoginThatMaySetNoClientIDGoesWithout(t *testing.T) {
	t.Parallel()
	r, name := foreignRig(t), testbroker.Name(t)
	r.settings.Factory.Properties["clientIDs"], r.Link.Identity = "false", name
	r.fill(name, "a")
	r.WantBodies(r.Receive(r.Source(queue(name)), 1), "a")
	r.Same("notices", r.Noticed(), []string{unclaimedAdvice})
}

func TestAnAdministratorsClientIDIsKept(t *testing.T) {
	onEach(t, everyKind, func(r *rig) {
		name, property := testbroker.Name(r), "clientID"
		if _, openMQ := r.settings.Factory.Properties["imqAddressList"]; openMQ {
			property = "imqConfiguredClientID"
		}
		r.settings.Factory.Properties[property], r.Link.Identity = schema.Secret(name), "flowbridge.source.unused"
		r.fill(name, "a")
		s := r.Source(queue(name))
		r.WantBodies(r.Receive(s, 1), "a")
		_, err := r.OpenSource(queue(name))
		r.WantOutage(err, "InvalidClientID")
		_ = s.Close()

		e := nodetest.Topic(name)
		e.Durable = "kept"
		testbroker.Eventually(r, "the client id to be free", func() bool {
			s, err = r.OpenSource(e)
			return err == nil
		})
		_ = s.Close()
		r.far.SendNumbered(testbroker.Topic(name), 1, 1, 0)
		consumer := r.far.Subscribe(testbroker.Topic(name), testbroker.Subscription{Durable: "kept", ClientID: name})
		r.Same("what the subscription kept", consumer.PollNumbers(1, nodetest.Patience), []int{1})
		r.Same("notices", r.Noticed(), []string(nil))
	})
}

func TestArtemisKeepsTheClaimWhileTheMessagesAreHeld(t *testing.T) {
	t.Parallel()
	r, name := rigWithFactory(t, testbroker.Artemis, "HalfDropped"), testbroker.Name(t)
	r.Link.Identity = name
	r.fill(name, "a")
	r.WantBodies(r.Receive(r.Source(queue(name)), 1), "a")
	_, err := r.OpenSource(queue(name))
	r.Same("held back", errors.Is(err, nodes.ErrIdentityInUse), true)
}

func TestAWrongPasswordIsNotTakenForAClaim(t *testing.T) {
	onEach(t, everyKind, func(r *rig) {
		r.Connection.Password, r.Link.Identity = "wrong-s3cret", testbroker.Name(r)
		_, err := r.OpenSource(queue("orders"))
		r.WantOutage(err, "the login was refused")
		r.Same("taken for a claim", errors.Is(err, nodes.ErrIdentityInUse), false)
	})
}
