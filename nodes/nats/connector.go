// Package nats reads and writes JetStream streams and core subjects.
package nats

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"flowbridge/nodes"
	"flowbridge/schema"
)

// Connector serves nats:// and natss:// connections.
var Connector = nodes.Connector{
	Name:       "nats",
	Doc:        "NATS. A queue is a subject in a JetStream stream, and so is a topic with `durable`; any other topic is a core subject.",
	Schemes:    []nodes.Scheme{{Name: "nats", Port: 4222}, {Name: "natss", Port: 4222, TLS: true}},
	Connection: ConnectionSettings{},
	Source: &nodes.Side[nodes.SourcePlan]{
		Settings: SourceSettings{},
		Example:  `source: {connection: bus, topic: "orders.>", durable: audit}`,
		Honours:  []string{"queue", "topic", "durable", "shared", "declare"},
		Instead:  map[string]string{"selector": "narrow the subject, or put a `filter` step after the source"},
		Plan:     planSource,
	},
	Sink: &nodes.Side[nodes.SinkPlan]{
		Example: `sink: {connection: bus, queue: "orders.{{ properties.region }}"}`,
		Honours: []string{"queue", "topic", "declare"},
		Plan:    planSink,
	},
}

// ConnectionSettings sit under `nats` on a connection.
type ConnectionSettings struct {
	Credentials schema.Secret `json:"credentials" example:"${file:user.creds}" doc:"The content of a credentials file, or an NKey seed, to log in with."`
}

// SourceSettings sit under `nats` on a source.
type SourceSettings struct {
	Consumer string        `json:"consumer" example:"billing" doc:"The name of the JetStream consumer. One that exists is used as it is."`
	AckWait  time.Duration `json:"ack_wait" default:"10s" doc:"For a consumer that flowbridge makes: how long after a crash its messages are sent again. It does not limit how long a flow may take."`
}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9-]+`)

// nameFor gives a stream or consumer a readable name, which differs if the words do.
func nameFor(words ...string) string {
	readable := strings.Trim(notInNames.ReplaceAllString(strings.Join(words, "_"), "_"), "_")
	return fmt.Sprintf("%.100s_%.4x", readable, sha256.Sum256(fmt.Appendf(nil, "%q", words)))
}

func planSource(load nodes.Load, e nodes.Endpoint) nodes.SourcePlan {
	if e.Temporary {
		return nodes.SourcePlan{Name: e.Connection.Name + " inbox", Open: func(ctx context.Context, link nodes.Link) (nodes.Source, error) {
			return openSubscription(ctx, e.Connection, nats.NewInbox(), "", link)
		}}
	}
	if e.Browse {
		load.Problem("", "a JetStream stream cannot be browsed from here", "use the nats command: nats stream view")
	}
	plan, from := e.PlanSource(load, oneToken)
	if plan.Name == "" {
		return plan
	}
	subject, settings := from.Name, *e.Own.(*SourceSettings)
	if err := checkPattern(subject); err != nil {
		load.Problem(from.Kind.String(), err.Error(), "")
	}
	if settings.AckWait < time.Second {
		load.Problem("nats.ack_wait", "it must be at least 1s", "")
	}
	flow, _ := load.Names()
	c := consumer{Endpoint: e, subject: subject, ackWait: settings.AckWait, retention: jetstream.InterestPolicy}
	switch {
	case from.Kind == nodes.Queue:
		c.name, c.retention = nameFor("flowbridge", subject), jetstream.WorkQueuePolicy
	case e.Durable != "" && e.Shared:
		c.name = nameFor(e.Durable, subject)
	case e.Durable != "":
		c.name = nameFor(flow, e.Durable, subject)
	case settings.Consumer != "":
		load.Problem("nats.consumer", "a topic with no `durable` is a core subject, which has no consumers", "write `queue` in place of `topic`")
	default:
		var group string
		if e.Shared {
			group = nameFor(flow)
		}
		plan.Open = func(ctx context.Context, link nodes.Link) (nodes.Source, error) {
			return openSubscription(ctx, e.Connection, subject, group, link)
		}
		return plan
	}
	c.name = cmp.Or(settings.Consumer, c.name)
	plan.Open, plan.Patient = c.open, true
	if e.Durable != "" {
		plan.Unsubscribe = c.remove
	}
	return plan
}

func planSink(load nodes.Load, e nodes.Endpoint) nodes.SinkPlan {
	t := &target{Endpoint: e}
	if e.Replies {
		return nodes.SinkPlan{Name: e.Connection.Name + " reply", Open: t.open}
	}
	name, description := e.Destination(load, oneToken)
	if name == nil {
		return nodes.SinkPlan{}
	}
	t.pattern = patternOf(name)
	_, t.fixed = name.Fixed()
	if err := checkPattern(t.pattern); err != nil && !t.fixed {
		load.Problem(e.Kind().String(), err.Error(), "")
	}
	if e.ExactlyOnce && (t.isTopic() || !t.fixed) {
		load.Problem("", "exactly-once needs one known stream, to detect the duplicates", "write `queue`, with a fixed subject")
	}
	return nodes.SinkPlan{Name: description, Open: t.open, Address: e.CheckedAddress(load, name, checkSubject)}
}
