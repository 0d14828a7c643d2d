package amqp

import (
	"testing"
	"time"

	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
)

func TestOrderOutlastsAHalfOpenConnection(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*rabbit, *subscription)
		cause   string
	}{
		"a connection of its own": {func(*rabbit, *subscription) {}, "earlier connection"},
		"a shared connection":     {func(r *rabbit, _ *subscription) { r.crowd() }, "earlier connection"},
		"declare: false":          {func(_ *rabbit, s *subscription) { s.queue.declare = false }, "broken connection"},
		"a login for one queue": {func(r *rabbit, s *subscription) {
			must(r.t, r.AddUser(s.queue.name, "p", "^"+s.queue.name+"$"))
			r.connection.Username, r.connection.Password = s.queue.name, "p"
		}, "broken connection"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := sharedRabbit(t)
			proxy, s := r.proxy(), fromQueue(r.queue(nil))
			c.arrange(r, s)
			r.link.Window, r.link.Identity = 2, testbroker.Name(t)
			r.publish("", s.queue.name, numbered(4)...)
			stranded := r.source(s)
			r.receive(stranded, 2)
			proxy.Strand()
			must(t, stranded.Close())

			_, err := s.open(r.ctx, r.link)
			expectError(t, err, c.cause)
			expect(t, "kind", nodes.KindOf(err), nodes.KindOutage)
			proxy.Cut()
			expect(t, "bodies", bodies(r.receive(r.reopen(s), 2)), []string{"0", "1"})
		})
	}
}

func (r *rabbit) reopen(s *subscription) *source {
	var opened nodes.Source
	testbroker.Eventually(r.t, "the next connection", func() bool {
		opened, _ = s.open(r.ctx, r.link)
		return opened != nil
	})
	r.t.Cleanup(func() { opened.Close() })
	return opened.(*source)
}

func TestAnIdentityIsHeldWithinASharedConnectionToo(t *testing.T) {
	r := sharedRabbit(t)
	r.crowd()
	s := fromQueue(r.queue(nil))
	r.source(s) // keeps the connection open
	r.link.Identity = testbroker.Name(t)
	first := r.source(s)
	_, err := s.open(r.ctx, r.link)
	expectError(t, err, "earlier connection")
	must(t, first.Close())
	r.reopen(s)
}

func TestOtherConsumersDelayASourceWithNoClaimOnlyAfterALoss(t *testing.T) {
	r := sharedRabbit(t)
	r.connection.Heartbeat = 2 * time.Second
	proxy, s := r.proxy(), &subscription{queue: queue{name: r.queue(nil)}}
	must(t, r.far.Qos(1, 0, false))
	_, err := r.far.Consume(s.queue.name, "", false, false, false, false, nil)
	must(t, err)
	r.link.Identity = testbroker.Name(t)
	r.publish("", s.queue.name, numbered(2)...)
	from := r.source(s)
	r.receive(from, 1)
	must(t, from.Close())

	from = r.source(s)
	r.receive(from, 1)
	proxy.Strand()
	must(t, from.Close())
	next := r.reopen(s)
	expect(t, "messages that the broker has taken back by then", r.depth(s.queue.name), 1)
	expect(t, "bodies", bodies(r.receive(next, 1)), []string{"1"})
}

func TestAtTheBrokersLimitOfQueues(t *testing.T) {
	r := sharedRabbit(t)
	vhost := testbroker.Name(t)
	must(t, r.AddVirtualHost(vhost, 2))
	r.connection.Servers[0].URL.Path = "/" + vhost
	r.link.Identity = "flowbridge.source.first"
	expect(t, "unclaimed", r.source(fromQueue("in")).unclaimed, "")
	r.link.Identity = "flowbridge.source.second"
	expect(t, "unclaimed", r.source(fromQueue("in")).unclaimed, r.link.Identity)

	out := intoQueue("out")
	out.connection = r.connection
	_, err := openSink(r.ctx, out, r.link)
	expectError(t, err, "flowbridge.source.*")
}
