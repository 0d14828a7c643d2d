package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"flowbridge/internal/message"
	"flowbridge/nodes"
)

// maxRequest leaves room around the largest message.
const maxRequest = 2 * message.MaxSize

// A cluster is a client, and a watch on it. Brokers of a cluster come and go, and
// the library follows them without repeating a record, so it is left to reconnect.
// Only when no broker answers is the connection lost.
type cluster struct {
	*kgo.Client
	link nodes.Link
	life *nodes.Life
	// suspect makes the watch look at once.
	suspect chan struct{}
}

func newCluster(link nodes.Link) *cluster {
	return &cluster{link: link, life: nodes.NewLife(link.Lost), suspect: make(chan struct{}, 1)}
}

// connect logs in, and makes sure of the fixed topic if there is one.
func (c *cluster) connect(ctx context.Context, e nodes.Endpoint, topic string, options ...kgo.Opt) (err error) {
	if err := c.seed(ctx, e.Connection, append(options, kgo.WithContext(c.life), kgo.WithHooks(c))); err != nil {
		c.life.End()
		return nodes.Outage(err)
	}
	var id topicID
	if topic != "" {
		if id, err = c.ensureTopic(ctx, topic, e.Declare); err != nil {
			c.close()
			return nodes.Outage(err)
		}
	}
	go c.watch(e.Connection.Heartbeat, topic, id)
	return nil
}

// seed gives the library only a server that answers. It keeps going back to its seeds,
// and gives up on a request if one of them accepts the connection and hangs up.
func (c *cluster) seed(ctx context.Context, connection *nodes.Connection, options []kgo.Opt) (err error) {
	var failures []string
	ways := logins(c.life, connection)
	for _, server := range connection.Servers {
		if c.Client, err = logIn(ctx, ways, append(clientOptions(server), options...)); err == nil {
			return nil
		}
		failures = append(failures, fmt.Sprintf("cannot connect to %s: %v", server.URL.Host, err))
	}
	return errors.New(strings.Join(failures, "; "))
}

func clientOptions(server nodes.Server) []kgo.Opt {
	options := []kgo.Opt{
		kgo.SeedBrokers(server.URL.Host), kgo.ClientID("flowbridge"), kgo.DisableClientMetrics(),
		kgo.BrokerMaxReadBytes(maxRequest), kgo.BrokerMaxWriteBytes(maxRequest),
		kgo.MetadataMinAge(250 * time.Millisecond),
	}
	if server.TLS != nil {
		config := server.TLS.Clone()
		if config.ServerName == server.URL.Hostname() {
			config.ServerName = "" // each broker is then checked against its own name
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	return options
}

// OnBrokerConnect is a hook of the library.
func (c *cluster) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil {
		nodes.Wake(c.suspect)
	}
}

func (c *cluster) watch(every time.Duration, topic string, id topicID) {
	for beats := time.Tick(every); c.life.Err() == nil; {
		select {
		case <-beats:
		case <-c.suspect:
		case <-c.life.Done():
			return
		}
		if err := c.check(topic, id); err != nil {
			c.life.Lose(nodes.Outage(err))
		}
	}
}

func (c *cluster) check(topic string, id topicID) error {
	ctx, cancel := context.WithTimeout(c.life, answerTimeout)
	defer cancel()
	now, err := c.findTopic(ctx, topic)
	switch {
	case errors.Is(err, errNoTopic):
		return err
	case err != nil:
		return fmt.Errorf("no broker answers: %w", err)
	case now != id:
		return fmt.Errorf("the topic %s was deleted and made again", topic)
	}
	return nil
}

func (c *cluster) close() {
	c.life.End()
	c.CloseAllowingRebalance()
}
