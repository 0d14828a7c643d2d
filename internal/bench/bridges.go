package main

import (
	"fmt"
	"time"

	"flowbridge/internal/testbroker"
)

const (
	amqp091 = testbroker.AMQP
	amqp10  = testbroker.AMQP10
	stomp   = testbroker.STOMP
	jms     = testbroker.JMS
)

var (
	bareLoop   = contender{name: "Bare loop", start: startBare(amqp091, amqp091)}
	flowbridge = contender{name: "flowbridge", start: startFlowbridge(amqp091, amqp091)}
	shovel     = contender{name: "Shovel, with a socket to the target", start: startShovel}
	tunedBento = contender{name: "Bento, tuned", start: startBento(256), unordered: true}
	// wideBento is for a slow link, on which 256 in flight would cap it below the others.
	wideBento = contender{name: "Bento, a whole window in flight", start: startBento(0), unordered: true}

	rabbitField = []contender{
		bareLoop, flowbridge, shovel,
		{name: "Shovel, inside one broker", start: startDirectShovel},
		tunedBento, orderlyBento(25),
	}

	camel     = contender{name: "Camel", start: startJava("CamelRoute"), share: 3, staysWarm: true}
	jmsBridge = contender{name: "Artemis's JMS bridge", start: startJava("ArtemisBridge"), staysWarm: true}
)

func flowbridgeOver(from, to testbroker.Protocol) contender {
	return contender{name: fmt.Sprintf("%s, %s to %s", flowbridge.name, from, to), start: startFlowbridge(from, to), staysWarm: to == jms}
}

// slowOver is for AMQP 1.0 on ActiveMQ, which the broker serves several times slower than its other protocols.
func slowOver(from, to testbroker.Protocol) contender {
	c := flowbridgeOver(from, to)
	c.share = 6
	return c
}

func orderlyBento(share int) contender {
	return contender{name: "Bento, in order", start: startBento(1), share: share}
}

var rabbitCopy = bridge{
	title: "RabbitMQ to RabbitMQ",
	from:  testbroker.RabbitMQ, to: testbroker.RabbitMQ, size: 256, messages: 50_000, runs: 5,
	field: rabbitField,
	targets: func(m medians) []target {
		return []target{
			m.faster(flowbridge, bareLoop, 0.95), m.faster(flowbridge, shovel, 1.2), m.faster(flowbridge, tunedBento, 1.8),
			atMost("CPU time ÷ that of "+tunedBento.name, m.of(flowbridge).cpu/m.of(tunedBento).cpu, 1.0/3),
			atMost("Peak memory, MB", m.of(flowbridge).peak, 40),
		}
	},
}

var rabbitQuorum = bridge{
	title: "RabbitMQ, between quorum queues",
	from:  testbroker.RabbitMQ, to: testbroker.RabbitMQ, size: 256, messages: 50_000, runs: 3, quorum: true,
	field: rabbitField,
}

var rabbitLarge = bridge{
	title: "RabbitMQ, with large bodies",
	from:  testbroker.RabbitMQ, to: testbroker.RabbitMQ, size: 64 << 10, messages: 10_000, runs: 3,
	field: rabbitField,
}

var rabbitFar = bridge{
	title: "RabbitMQ, over a 20 ms round trip",
	from:  testbroker.RabbitMQ, to: testbroker.RabbitMQ, size: 256, messages: 30_000, runs: 3, roundTrip: 20 * time.Millisecond,
	field: []contender{bareLoop, flowbridge, shovel, tunedBento, wideBento, orderlyBento(500)},
	targets: func(m medians) []target {
		return []target{m.faster(flowbridge, shovel, 1), m.faster(flowbridge, orderlyBento(0), 5)}
	},
}

var activeMQToArtemis = bridge{
	title: "ActiveMQ to Artemis",
	from:  testbroker.ActiveMQ6, to: testbroker.Artemis, size: 256, messages: 30_000, runs: 3, onJVM: true,
}.besideJavaPeers(stomp, amqp10, flowbridgeOver(jms, jms), slowOver(amqp10, amqp10))

var rabbitToActiveMQ = bridge{
	title: "RabbitMQ to ActiveMQ",
	from:  testbroker.RabbitMQ, to: testbroker.ActiveMQ6, size: 256, messages: 30_000, runs: 3, onJVM: true,
}.besideJavaPeers(amqp091, stomp, flowbridgeOver(amqp091, jms), slowOver(amqp091, amqp10))

// besideJavaPeers sets a bare loop and flowbridge, both over the given protocols, against Camel and the JMS bridge.
func (b bridge) besideJavaPeers(from, to testbroker.Protocol, overJMS, overAMQP10 contender) bridge {
	bare := contender{name: fmt.Sprintf("%s, %s to %s", bareLoop.name, from, to), start: startBare(from, to)}
	native := flowbridgeOver(from, to)
	b.field = []contender{bare, native, overJMS, overAMQP10, camel, jmsBridge}
	b.targets = func(m medians) []target {
		best := jmsBridge
		if m.of(camel).rate > m.of(best).rate {
			best = camel
		}
		capped := m.faster(native, bare, 0.95)
		capped.what += ", if the brokers cap the row above"
		throughJava := m.faster(overJMS, best, 2)
		throughJava.what += ", with flowbridge over jms"
		return []target{m.faster(native, best, 2), capped, throughJava}
	}
	return b
}
