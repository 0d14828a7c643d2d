package stomp

import (
	"testing"
	"time"

	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
)

func TestALoginThatMayClaimNothingWaitsABrokenConnectionOut(t *testing.T) {
	artemisAllowing := func(rights ...string) func(*testing.T) *rig {
		var options testbroker.Options
		for _, right := range rights {
			options.Config = append(options.Config, `securityRoles."flowbridge.#".users.`+right+"=true")
		}
		return func(t *testing.T) *rig { return onBroker(t, testbroker.Private(t, testbroker.Artemis, options)) }
	}
	restricted := map[string]func(*testing.T) *rig{
		"RabbitMQ": func(t *testing.T) *rig {
			r := onBroker(t, testbroker.Shared(t, testbroker.RabbitMQ))
			r.Connection.Username = r.name()
			r.Must(r.broker.AddUser(r.Connection.Username, testbroker.Password, `^(Test.*|amq\.default)$`))
			return r
		},
		"Artemis":                        artemisAllowing("browse"),
		"Artemis, with all but deleting": artemisAllowing("createAddress", "createDurableQueue", "consume"),
	}
	for name, newRig := range restricted {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			name, proxy := r.name(), testbroker.NewProxy(t, r.broker.Addr(testbroker.STOMP))
			r.Connection.Servers, r.Connection.Heartbeat = []nodes.Server{serverAt(proxy.Addr())}, 3*time.Second
			r.Link.Identity = "flowbridge.source." + name[len(name)-20:]
			r.Must(r.Source(queueNamed(name)).Close()) // a clean end needs no waiting

			s := r.Source(queueNamed(name))
			r.Put(name, numbered(0, 3)...)
			r.Receive(s, 3)
			r.Same("connections reported lost", len(r.Lost), 0)
			proxy.Strand()
			r.Must(s.Close())
			_, err := r.OpenSource(queueNamed(name))
			r.WantOutage(err, "broken connection")

			r.Put(name, numbered(3, 3)...)
			testbroker.Eventually(t, "the source to open", func() bool {
				s, err = r.OpenSource(queueNamed(name))
				return err == nil
			})
			r.WantBodies(r.Receive(s, 6), "0 1 2 3 4 5")
		})
	}
}

func TestOnlyATopicThatKeepsMessagesIsClaimed(t *testing.T) {
	onEach(t, allBrokers, func(r *rig) {
		name := r.name()
		r.Link.Identity = "flowbridge.source." + name[len(name)-20:]
		e := topicNamed(name)
		r.Source(e)
		r.Source(e)

		e.Durable = name
		r.Source(e)
		_, err := r.OpenSource(e)
		r.WantOutage(err)
	})
}
