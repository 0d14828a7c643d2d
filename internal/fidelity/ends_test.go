package fidelity

import (
	"testing"

	"flowbridge/internal/testbroker"
)

// An end is a connector on one broker, and all that it is expected to change.
type end struct {
	connector string
	broker    testbroker.Kind
	newClient func(*testing.T, *testbroker.Broker) client
	// reading and writing are applied in order, as a source and as a sink.
	reading, writing []rule
	// deadLetterQueue is where the broker puts what the source turns down.
	deadLetterQueue string
	// withholds names a header that the broker never gives to this protocol.
	withholds string
	// source and sink name the destination NAME, if `queue: NAME` does not.
	source, sink string
}

// A client is no part of flowbridge.
type client interface {
	// send leaves out the probes that it cannot express, and returns what it sent, by probe id.
	send(queue string, probes []probe) map[string]fact
	// look returns the messages that have come to a queue, by probe id.
	look(queue string) map[string]sample
}

// idProperty holds a probe's id.
const idProperty = "probe"

var ends = []end{
	{
		connector: "amqp", broker: testbroker.RabbitMQ,
		newClient: newRabbitClient,
		reading:   []rule{timeLeft, vendorValue.only(named("CC"))},
		writing: []rule{
			standIn.only(named("group_id", "key", "user_id")), wholeSeconds, timeLeft,
			asText.only(notFinite), escaped.only(named("CC")).only(is[string]),
			asJSON, noneAsEmpty, untyped,
		},
	},
	{
		connector: "amqp10", broker: testbroker.Artemis, deadLetterQueue: "DLQ",
		newClient: newJavaClient,
		writing: []rule{
			standIn.only(named("message_id", "app_id", "key", "user_id")), jmsPriority,
			brokerProperty(map[string]string{"content_type": "JMS_AMQP_ContentType", "content_encoding": "JMS_AMQP_ContentEncoding"}),
			widened, asText.only(noJMSType).only(not(is[[]byte])), escaped.only(notUTF8), escaped.only(named("JMSType")),
		},
	},
	{
		connector: "stomp", broker: testbroker.ActiveMQ6, deadLetterQueue: "ActiveMQ.DLQ", withholds: "group_id",
		source:    "queue: NAME, stomp: {drop_group_id: true}",
		newClient: newJavaClient,
		reading:   []rule{brokerText, asHeader.only(named("type"))},
		writing: []rule{
			standIn.only(named("message_id", "app_id", "key", "user_id")), jmsPriority,
			brokerProperty(map[string]string{"content_type": "content-type", "content_encoding": "content-encoding"}),
			asText.only(not(is[absent])), escaped.only(named("destination", "type", "JMSType")), escaped.only(hasEmoji), escaped.only(notUTF8),
			asJSON.only(is[testbroker.Stream]), objectAsBytes, noneAsEmpty,
		},
	},
	{
		connector: "jms", broker: testbroker.Artemis, deadLetterQueue: "DLQ",
		newClient: newJavaClient,
		writing: []rule{
			standIn.only(named("message_id", "timestamp", "content_type", "content_encoding", "app_id", "key", "user_id")), jmsPriority, timeLeft,
			widened, asText.only(noJMSType), escaped.only(notUTF8), escaped.only(named("JMSType")), javaName,
		},
	},
	{
		connector: "kafka", broker: testbroker.KafkaServer, source: "topic: NAME", sink: "topic: NAME",
		newClient: newKafkaClient,
		writing: []rule{
			rawBytes, asText.only(not(is[absent])).only(not(is[[]byte])).only(func(f fact) bool { return f.value != nil }),
			standIn.only(isUnusual).only(not(named("key"))), asJSON, objectAsBytes, untyped,
		},
	},
	{
		connector: "mqtt", broker: testbroker.Mosquitto, source: "topic: NAME, durable: d, mqtt: {client_id: NAME}", sink: "topic: NAME",
		newClient: newMQTTClient,
		reading:   []rule{secondsLeft},
		writing: []rule{
			asText.only(not(is[absent])), escaped.only(notUTF8), escaped.only(hasControl), secondsLeft,
			standIn.only(isUnusual).only(not(namesTopic)).only(not(named("correlation_id", "content_type", "expires"))),
			asJSON, objectAsBytes, noneAsEmpty, untyped,
		},
	},
	{
		connector: "nats", broker: testbroker.NATSServer,
		newClient: newNATSClient,
		writing: []rule{
			asText.only(not(is[absent])), escapedForNATS.only(notUTF8), escapedForNATS.only(hasControl),
			standIn.only(isUnusual), asJSON, objectAsBytes, noneAsEmpty, untyped,
		},
	},
}
