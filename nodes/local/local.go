// Package local is the built-in broker: queues and topics in the store.
package local

import (
	"errors"
	"fmt"
	"strings"

	"flowbridge/internal/expression"
	"flowbridge/internal/store"
	"flowbridge/nodes"
)

// Connector keeps its messages in data. With a nil store, flows can be checked but not run.
func Connector(data *store.Store) nodes.Connector {
	return nodes.Connector{
		Name:    "local",
		Doc:     "Durable queues and topics in flowbridge's own store, with no broker to install. A host, as in local://exchange, is a namespace.",
		Schemes: []nodes.Scheme{{Name: "local"}},
		Source: &nodes.Side[nodes.SourcePlan]{
			Example: "source: {connection: broker, queue: orders}",
			Honours: []string{"queue", "topic", "durable", "shared"},
			Instead: map[string]string{"selector": "put a `filter` or `route` step after the source", "declare": alwaysDeclared},
			Plan: func(load nodes.Load, e nodes.Endpoint) nodes.SourcePlan {
				return brokerOf(data, load, e).planSource(load, e)
			},
		},
		Sink: &nodes.Side[nodes.SinkPlan]{
			Example: "sink: {connection: broker, queue: orders}",
			Honours: []string{"queue", "topic"},
			Instead: map[string]string{"declare": alwaysDeclared},
			Plan: func(load nodes.Load, e nodes.Endpoint) nodes.SinkPlan {
				return brokerOf(data, load, e).planSink(load, e)
			},
		},
	}
}

const (
	alwaysDeclared = "remove it: a local queue exists as soon as it is named"
	// ownID is the vendor value that tells apart the messages which came with a message id,
	// since a sender may give one to several. A row's number would come again in a restored store.
	ownID = "local_id"
)

// A local name has no wildcards or separators, so only control characters are refused.
var guard = expression.Forbid("")

var errNoStore = nodes.Outage(errors.New("local queues are in the store, which this command has not opened"))

// A broker is one namespace of a store.
type broker struct {
	store     *store.Store
	namespace string
}

func brokerOf(data *store.Store, load nodes.Load, e nodes.Endpoint) broker {
	b := broker{store: data}
	for i, server := range e.Connection.Servers {
		if b.namespace = server.URL.Host; i > 0 || server.URL.Opaque != "" || strings.Trim(server.URL.Path, "/") != "" {
			load.Problem("connection", "a local connection has one URL, with no path", "write local:// or local://NAMESPACE")
		}
	}
	return b
}

// name gives the store's name for something of a kind. The quotes keep any two apart.
func (b broker) name(kind string, names ...string) string {
	name := fmt.Sprintf("%s %q %q", kind, b.namespace, names)
	if len(name) > 1000 { // PostgreSQL cannot index a name of any length
		return fmt.Sprintf("%s %x", kind, store.KeyOf(name))
	}
	return name
}
