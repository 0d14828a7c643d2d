package amqp

import (
	"strings"
	"testing"
	"time"

	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
)

func TestConnecting(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*rabbit, *nodes.Connection)
		cause  string
	}{
		"failover": {change: func(r *rabbit, c *nodes.Connection) {
			down := testbroker.NewProxy(r.t, "")
			down.Refuse()
			c.Servers = append(servers(down.Addr()), c.Servers...)
		}},
		"TLS":               {change: func(r *rabbit, _ *nodes.Connection) { r.useTLS() }},
		"certificate login": {change: func(r *rabbit, c *nodes.Connection) { r.useTLS(); c.Username, c.Password = "", "" }},
		"no certificate":    {func(r *rabbit, c *nodes.Connection) { r.useTLS(); c.Servers[0].TLS.Certificates = nil }, "TLS"},
		"unknown authority": {func(r *rabbit, c *nodes.Connection) { r.useTLS(); c.Servers[0].TLS.RootCAs = nil }, "unknown authority"},
		"plain to TLS":      {func(r *rabbit, c *nodes.Connection) { c.Servers = servers(r.TLSAddr(testbroker.AMQP)) }, "TLS"},
		"wrong password":    {func(_ *rabbit, c *nodes.Connection) { c.Password += "x" }, "login of bridge was refused"},
		"wrong vhost":       {func(_ *rabbit, c *nodes.Connection) { c.Servers[0].URL.Path = "/sales" }, `virtual host "sales"`},
	} {
		t.Run(name, func(t *testing.T) {
			r := sharedRabbit(t)
			c.change(r, r.connection)
			q := r.queue(nil)
			if c.cause == "" {
				must(t, r.send(r.sink(intoQueue(q)), nodes.Address{Name: q}, text("a")).Err)
				expect(t, "bodies", bodies(r.receive(r.source(fromQueue(q)), 1)), []string{"a"})
				return
			}
			_, err := (&subscription{connection: r.connection}).open(r.ctx, r.link)
			expectError(t, err, c.cause)
			expect(t, "kind", nodes.KindOf(err), nodes.KindOutage)
			if strings.Contains(err.Error(), testbroker.Password) {
				t.Errorf("the error shows the password: %v", err)
			}
		})
	}
}

func (r *rabbit) useTLS() {
	config, err := r.TLS.ClientConfig()
	must(r.t, err)
	r.connection.Servers = servers(r.TLSAddr(testbroker.AMQP))
	r.connection.Servers[0].TLS = config
}

func TestAUserWithoutRightsIsAnOutage(t *testing.T) {
	r := sharedRabbit(t)
	must(t, r.AddUser("powerless", "p", "^$"))
	r.connection.Username, r.connection.Password = "powerless", "p"
	q := r.queue(nil)
	err := r.trySend(r.sink(&target{}), deliveries(q, 1))
	expectError(t, err, "ACCESS_REFUSED")
	expect(t, "kind", nodes.KindOf(err), nodes.KindOutage)
	_, err = r.source(fromQueue(q)).Receive(r.ctx, make([]nodes.Received, 0, 1))
	expectError(t, err, "ACCESS_REFUSED")
}

func TestASilentBrokerIsNoticed(t *testing.T) {
	r := sharedRabbit(t)
	r.connection.Heartbeat = 2 * time.Second
	proxy := r.proxy()
	r.sink(&target{})
	r.source(&subscription{})
	proxy.Stall()
	expectError(t, await(r, r.lost), "no heartbeat")
	expectError(t, await(r, r.lost), "no heartbeat")
}

func TestConfirmedMessagesOutlastARestart(t *testing.T) {
	r := newRabbit(t, testbroker.Private(t, testbroker.RabbitMQ, testbroker.Options{}))
	q := testbroker.Name(t)
	must(t, r.trySend(r.sink(intoQueue(q)), deliveries(q, 10)))
	must(t, r.Restart())
	expect(t, "kind", nodes.KindOf(await(r, r.lost)), nodes.KindOutage)
	r.connectFarEnd()
	expect(t, "messages", r.depth(q), 10)
}
