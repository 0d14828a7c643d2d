// Package mqtt speaks MQTT 5, at QoS 1.
package mqtt

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"flowbridge/internal/expression"
	"flowbridge/nodes"
)

// Connector serves mqtt:// and mqtts:// connections.
var Connector = nodes.Connector{
	Name:    "mqtt",
	Doc:     "MQTT 5, at QoS 1.",
	Schemes: []nodes.Scheme{{Name: "mqtt", Port: 1883}, {Name: "mqtts", Port: 8883, TLS: true}},
	Source: &nodes.Side[nodes.SourcePlan]{
		Settings: SourceSettings{},
		Example:  "source: {connection: devices, topic: sensors/+/reading, durable: readings}",
		Honours:  []string{"topic", "durable", "shared"},
		Instead: map[string]string{
			"queue":    "write `topic`, with `durable: NAME` so that messages wait for the flow",
			"selector": "narrow the topic, or put a `filter` step after the source", "declare": neverDeclared,
		},
		Plan: planSource,
	},
	Sink: &nodes.Side[nodes.SinkPlan]{
		Settings: SinkSettings{},
		Example:  `sink: {connection: devices, topic: "commands/{{ body.device }}"}`,
		Honours:  []string{"topic"},
		Instead:  map[string]string{"queue": "write `topic`: MQTT has no queues", "declare": neverDeclared},
		Plan:     planSink,
	},
}

const neverDeclared = "remove it: an MQTT topic needs no declaring"

var topicPrefix = nodes.ReplyPrefixes[nodes.Topic]

// SourceSettings sit under `mqtt` on a source.
type SourceSettings struct {
	ClientID string `json:"client_id" example:"bridge-1" doc:"The client id, which names the session. With durable it is FLOW.DURABLE.HASH unless set, and otherwise random."`
}

// SinkSettings sit under `mqtt` on a sink.
type SinkSettings struct {
	ClientID string `json:"client_id" example:"bridge-1-out" doc:"The client id, for a broker that insists on one. It is random unless set."`
	Retain   bool   `json:"retain" doc:"Have the broker keep each topic's last message for later subscribers. An empty body then clears it."`
}

// oneLevel keeps a computed value from adding a level or a wildcard, or leading to the broker's own topics.
var oneLevel = expression.Forbid("/+#$")

func randomID() string { return "flowbridge" + rand.Text()[:13] } // every broker takes 23 letters and digits

func planSource(load nodes.Load, e nodes.Endpoint) nodes.SourcePlan {
	s := &subscription{
		connection: e.Connection, clientID: e.Own.(*SourceSettings).ClientID, durable: e.Durable != "",
		keepsToWindow: e.Shared || e.ExactlyOnce || e.AtMostOnce,
	}
	if e.Temporary {
		return nodes.SourcePlan{Name: e.Connection.Name + " temporary topic", Open: s.openTemporary}
	}
	if e.Browse {
		load.Problem("", "MQTT has no queues to browse", "")
	}
	name, description := e.Destination(load, oneLevel)
	if name == nil {
		return nodes.SourcePlan{}
	}
	s.filter = name.String()
	if err := checkFilter(s.filter); err != nil {
		load.Problem("topic", err.Error(), "")
	}
	// A session keeps each subscription that it ever had, so another topic gets another session.
	identity := s.filter
	if e.Shared {
		if e.Durable == "" || strings.ContainsAny(e.Durable, "/+#") {
			load.Problem("shared", "a shared subscription needs a name with no /, + or #", "add `durable: NAME`")
		}
		host, _ := os.Hostname() // each member needs a session of its own that it can find again
		s.filter = "$share/" + e.Durable + "/" + s.filter
		identity = s.filter + " " + host
	}
	plan := nodes.SourcePlan{Name: description, Redelivers: s.durable, Patient: true, AcksInOrder: true, Overflows: !s.keepsToWindow}
	if s.durable {
		flow, _ := load.Names()
		s.clientID = cmp.Or(s.clientID, fmt.Sprintf("%s.%s.%.4x", flow, e.Durable, sha256.Sum256([]byte(identity))))
		plan.Unsubscribe = s.unsubscribe
	}
	plan.Open = s.open
	return plan
}

func planSink(load nodes.Load, e nodes.Endpoint) nodes.SinkPlan {
	if e.ExactlyOnce {
		load.Problem("connection", "an MQTT broker cannot tell that a new connection repeats a message, so exactly-once cannot hold", "use at-least-once")
	}
	plan, fixed := nodes.SinkPlan{Name: e.Connection.Name + " reply"}, false
	plan.Open = func(ctx context.Context, link nodes.Link) (nodes.Sink, error) { return openSink(ctx, e, fixed, link) }
	if e.Replies {
		return plan
	}
	if name, description := e.Destination(load, oneLevel); name != nil {
		plan.Name, plan.Address = description, e.CheckedAddress(load, name, checkTopic)
		_, fixed = name.Fixed()
	}
	return plan
}

func checkTopic(topic string) error {
	if topic == "" || !fitsString(topic) || strings.ContainsAny(topic, "+#") {
		return fmt.Errorf("cannot publish to %.100q: an MQTT topic is up to 65,535 bytes of printable text, with no + or #", topic)
	}
	return nil
}

func checkFilter(filter string) error {
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		if strings.ContainsAny(level, "+#") && level != "+" && (level != "#" || i < len(levels)-1) {
			return fmt.Errorf("in %q, + must be a whole level, and # the whole last one", filter)
		}
	}
	if !fitsString(filter) {
		return fmt.Errorf("%.100q is not up to 65,535 bytes of printable text", filter)
	}
	return nil
}
