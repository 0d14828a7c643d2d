// Package kafka reads topics in consumer groups, and writes them idempotently.
package kafka

import (
	"cmp"
	"context"
	"fmt"
	"regexp"

	"flowbridge/internal/expression"
	"flowbridge/nodes"
)

// Connector serves kafka:// and kafkas:// connections.
var Connector = nodes.Connector{
	Name:       "kafka",
	Doc:        "Apache Kafka, and services that speak its protocol.",
	Schemes:    []nodes.Scheme{{Name: "kafka", Port: 9092}, {Name: "kafkas", Port: 9093, TLS: true}},
	Connection: ConnectionSettings{},
	Source: &nodes.Side[nodes.SourcePlan]{
		Settings: SourceSettings{},
		Example:  "source: {connection: events, topic: orders, kafka: {group: billing}}",
		Honours:  []string{"topic", "declare"},
		Instead: map[string]string{
			"queue": onlyTopics, "durable": groupsLast, "shared": groupsLast,
			"selector": "put a `filter` or `route` step after the source",
		},
		Plan: planSource,
	},
	Sink: &nodes.Side[nodes.SinkPlan]{
		Settings: SinkSettings{},
		Example:  "sink: {connection: events, topic: orders}",
		Honours:  []string{"topic", "declare"},
		Instead:  map[string]string{"queue": onlyTopics},
		Plan:     planSink,
	},
}

const (
	onlyTopics = "write `topic`: Kafka has nothing else, and sources in one group share a topic as they would a queue"
	groupsLast = "remove it: a consumer group is both durable and shared, and `kafka: {group: NAME}` names it"
)

// ConnectionSettings sit under `kafka` on a connection.
type ConnectionSettings struct {
	SASL  string         `json:"sasl" default:"auto" enum:"auto,plain,scram-sha-256,scram-sha-512" doc:"How to log in, if there is a user name. auto takes the strongest mechanism that the broker offers."`
	OAuth *OAuthSettings `json:"oauth" doc:"Log in with OAUTHBEARER instead. The username and password are then the client id and secret that get the token."`
}

// OAuthSettings say where tokens come from.
type OAuthSettings struct {
	URL        string            `json:"url" required:"true" example:"https://login.example.com/oauth2/token" doc:"The token endpoint, which must offer the client credentials grant. It is https://, unless it is on loopback."`
	Scope      string            `json:"scope" example:"kafka" doc:"The scopes to ask for, with spaces between them."`
	Extensions map[string]string `json:"extensions" example:"{logicalCluster: lkc-1, identityPoolId: pool-1}" doc:"SASL extensions to send with the token."`
}

// SourceSettings sit under `kafka` on a source.
type SourceSettings struct {
	Group string `json:"group" example:"billing" doc:"The consumer group. It is flowbridge.FLOW.TOPIC unless set."`
}

// SinkSettings sit under `kafka` on a sink.
type SinkSettings struct {
	KeepTimestamp bool `json:"keep_timestamp" doc:"Make headers.timestamp the record's own time. Retention counts from that, so Kafka may delete an old message before anyone reads it."`
}

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

func checkTopic(name string) error {
	if !topicName.MatchString(name) || len(name) > 249 || name == "." || name == ".." {
		return fmt.Errorf("%q is no Kafka topic, whose name has up to 249 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// planTopic returns nil if the endpoint asks for what Kafka cannot do.
func planTopic(load nodes.Load, e nodes.Endpoint) (name *expression.Text, description string) {
	checkTokenURL(load, e.Connection.Own.(*ConnectionSettings).OAuth)
	for _, server := range e.Connection.Servers {
		if (server.TLS == nil) != (e.Connection.Servers[0].TLS == nil) {
			load.Problem("connection", "its URLs mix kafka:// and kafkas://", "use one scheme: they all lead to one cluster")
			return nil, ""
		}
	}
	switch {
	case e.Temporary || e.Replies:
		load.Problem("connection", "Kafka has no reply queues", "send answers to a topic of their own, with a plain sink")
		return nil, ""
	case e.Browse:
		load.Problem("", "Kafka has no queues to browse", "read the topic in a new consumer group")
		return nil, ""
	}
	return e.Destination(load, expression.Forbid(""))
}

func planSource(load nodes.Load, e nodes.Endpoint) nodes.SourcePlan {
	name, description := planTopic(load, e)
	if name == nil {
		return nodes.SourcePlan{}
	}
	if err := checkTopic(name.String()); err != nil {
		load.Problem("topic", err.Error(), "")
	}
	flow, _ := load.Names()
	group := cmp.Or(e.Own.(*SourceSettings).Group, "flowbridge."+flow+"."+name.String())
	return nodes.SourcePlan{
		Name: description, Redelivers: true, Patient: true, AcksInOrder: true,
		Open: func(ctx context.Context, link nodes.Link) (nodes.Source, error) {
			return openSource(ctx, e, name.String(), group, link)
		},
	}
}

func planSink(load nodes.Load, e nodes.Endpoint) nodes.SinkPlan {
	if e.ExactlyOnce {
		load.Problem("connection", "Kafka drops a producer's repeats only while that producer runs, so exactly-once cannot hold",
			"use at-least-once, and have consumers go by the key or flowbridge_message_id")
	}
	name, description := planTopic(load, e)
	if name == nil {
		return nodes.SinkPlan{}
	}
	fixed, _ := name.Fixed()
	return nodes.SinkPlan{
		Name: description, Address: e.CheckedAddress(load, name, checkTopic),
		Open: func(ctx context.Context, link nodes.Link) (nodes.Sink, error) { return openSink(ctx, e, fixed, link) },
	}
}
