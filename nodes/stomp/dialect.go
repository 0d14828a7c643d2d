package stomp

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"flowbridge/internal/jmsrules"
	"flowbridge/internal/message"
	"flowbridge/nodes"
)

// A dialect is one broker's reading of STOMP.
type dialect struct {
	name string
	// greeting starts the server header of its CONNECTED frame.
	greeting string
	// prefixes start the address of each kind of destination.
	prefixes nodes.Prefixes
	// fields says what its own headers mean on a MESSAGE.
	fields map[string]field
	// orders are further headers that it acts on in a SEND, besides those that JMS reserves.
	orders []string
	// noField are the headers that travel as properties, as user_id always does.
	noField message.HeaderSet
	// hidesBodies says that it delivers a body it cannot write out as an empty one.
	hidesBodies bool
}

var (
	activeMQ = &dialect{
		name: "ActiveMQ", greeting: "ActiveMQ/",
		prefixes: nodes.Prefixes{"/queue/", "/topic/", "/remote-temp-queue/", "/remote-temp-topic/"},
		fields: withCommonFields(map[string]field{
			"message-id": messageID, "expires": expires, "timestamp": timestampMillis, "JMSXUserID": userID,
			jmsrules.GroupID: groupID, "original-destination": originalDestination,
			textMarker: bodyMarker, "transformation": transformation,
		}),
		orders: []string{"browser"},
		// The group id is set for JMS too, but the broker never shows that one to STOMP.
		noField:     message.MessageID | message.GroupID | message.AppID | message.Key,
		hidesBodies: true,
	}
	artemis = &dialect{
		name: "Artemis", greeting: "ActiveMQ-Artemis/",
		fields: withCommonFields(map[string]field{
			"message-id": messageID, "expires": expires, "timestamp": timestampMillis, "JMSXUserID": userID,
			"_AMQ_GROUP_ID": groupID, "destination-type": routingType, textMarker: bodyMarker,
		}),
		orders:      []string{jmsrules.GroupID},
		noField:     message.MessageID | message.Timestamp | message.AppID | message.Key,
		hidesBodies: true,
	}
	rabbitMQ = &dialect{
		name: "RabbitMQ", greeting: "RabbitMQ/",
		// /queue/ would declare the queue, and fail if it exists with other arguments.
		prefixes: nodes.Prefixes{"/amq/queue/", "/topic/", "/amq/queue/", "/topic/"},
		fields: withCommonFields(map[string]field{
			"message-id": deliveryToken, "amqp-message-id": messageID, "expiration": timeToLive,
			"timestamp": timestampSeconds, "user-id": userID, "app-id": appID,
		}),
		orders: []string{
			"CC", "BCC", "durable", "auto-delete", "exclusive", "x-queue-name", "x-queue-type", "x-expires",
			"x-message-ttl", "x-max-length", "x-max-length-bytes", "x-max-priority", "x-max-age",
			"x-dead-letter-exchange", "x-dead-letter-routing-key", "x-stream-max-segment-size-bytes", "x-stream-filter-size-bytes",
		},
		noField: message.GroupID | message.Key,
	}
	plain = &dialect{
		name:     "this broker",
		prefixes: nodes.Prefixes{"/queue/", "/topic/", "/temp-queue/", "/temp-topic/"},
		fields:   withCommonFields(map[string]field{"message-id": messageID, "expires": expires, "timestamp": timestampMillis}),
		noField:  message.MessageID | message.GroupID | message.AppID | message.Key,
	}

	dialects = map[string]*dialect{"activemq": activeMQ, "artemis": artemis, "rabbitmq": rabbitMQ, "plain": plain}
)

// A field is the meaning of a header that is not the application's own.
type field uint8

const (
	messageID field = iota
	correlationID
	replyTo
	messageType
	priority
	persistent
	expires
	timeToLive
	timestampMillis
	timestampSeconds
	contentType
	contentEncoding
	groupID
	appID
	userID
	address
	redelivered
	originalDestination

	// The rest belong to the frame, and say nothing of the message.

	ackID
	deliveryToken
	subscriptionID
	contentLength
	senderReceipt
	senderTransaction
	routingType
	bodyMarker
	transformation

	fieldCount
)

func withCommonFields(own map[string]field) map[string]field {
	maps.Copy(own, map[string]field{
		"correlation-id": correlationID, "reply-to": replyTo, "type": messageType, "priority": priority,
		"persistent": persistent, "content-type": contentType, "content-encoding": contentEncoding,
		"destination": address, "redelivered": redelivered, "ack": ackID, "subscription": subscriptionID,
		"content-length": contentLength, "receipt": senderReceipt, "transaction": senderTransaction,
	})
	return own
}

// dialectOf goes by the setting, and then by the server header.
func dialectOf(setting, server string) *dialect {
	if d := dialects[setting]; d != nil {
		return d
	}
	for _, d := range []*dialect{activeMQ, artemis, rabbitMQ} {
		if strings.HasPrefix(server, d.greeting) {
			return d
		}
	}
	return plain
}

// An activeMQRelease is a major, minor and patch number.
type activeMQRelease [3]int

// releaseOf takes a broker that does not give its version to be current.
func releaseOf(server string) activeMQRelease {
	var r activeMQRelease
	if _, err := fmt.Sscanf(server, activeMQ.greeting+"%d.%d.%d", &r[0], &r[1], &r[2]); err != nil {
		return activeMQRelease{math.MaxInt}
	}
	return r
}

func (r activeMQRelease) before(other ...int) bool { return slices.Compare(r[:], other) < 0 }

// wantsJavaText is true of releases that hand a frame's text to JMS undecoded.
func (r activeMQRelease) wantsJavaText() bool {
	return r.before(5, 18, 6) || r[0] == 6 && r.before(6, 1, 4)
}

// ackModeInTransactions is cumulative where it can be, since a message that is acknowledged by itself in a
// transaction stays in the broker's heap until the connection ends. Earlier releases have no such leak, and
// leave a cumulative acknowledgement out of its transaction.
func (r activeMQRelease) ackModeInTransactions() string {
	if r.before(5, 15, 1) {
		return "client-individual"
	}
	return "client"
}

// mapsHoldBytes is true where it is known to be. Others turn such a map into text.
func (r activeMQRelease) mapsHoldBytes() bool { return !r.before(6, 3, 3) }
