package mqtt

import (
	"fmt"
	"strings"
	"testing"

	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	broker := testbroker.Private(t, testbroker.Mosquitto, testbroker.Options{Config: []string{"max_packet_size 2000000"}})
	proxy := testbroker.NewProxy(t, broker.Addr(testbroker.MQTT))
	long := strings.Repeat("x", 65536)
	suite := nodetest.Suite{
		Connector: Connector, Connection: fmt.Sprintf("%q", proxy.URL(testbroker.MQTT)),
		Source: `{connection: broker, topic: "NAME", durable: kept}`, Sink: `{connection: broker, topic: "NAME"}`,
		Can: nodetest.Abilities{
			Headers: nodetest.Writable, Properties: true, Hops: true, Binary: true, Computed: true,
			Topics: true, Durable: true, Replies: true,
		},
		SubscribeFirst: true,
		Cut:            func(*testing.T) { proxy.Cut() },
		Stall: func(*testing.T) func() {
			proxy.Stall()
			return proxy.Restore
		},
		Restart: func(t *testing.T) { testbroker.Must(t, broker.Restart()) },
		Unfit: []*message.Message{
			{Body: make([]byte, 2_000_000)}, {Headers: message.Headers{CorrelationID: long}},
			nodetest.Text("", message.Property{Name: "long", Value: long}),
		},
		Forbidden: []string{"a/b", "+", "#", "$SYS", "\xff", "\u0085", "\uffff", long},
	}
	suite.Run(t)
}

func TestMistakesAreFoundAtLoad(t *testing.T) {
	suite := nodetest.Suite{Connector: Connector, Connection: `"mqtt://localhost"`}
	for settings, want := range map[string]string{
		`{connection: broker, queue: a}`:               "durable: NAME",
		`{connection: broker, topic: "a/#/b"}`:         "whole last one",
		`{connection: broker, topic: "a+"}`:            "whole level",
		`{connection: broker, topic: a, shared: true}`: "durable",
	} {
		nodetest.ErrorSays(t, suite.SourceProblems(t, settings), want)
	}
	nodetest.ErrorSays(t, suite.SinkProblems(t, `{connection: broker, topic: "a/+"}`), "no + or #")
}

func TestReasonCodesHaveTheRightKind(t *testing.T) {
	for code, want := range map[byte][2]nodes.FailureKind{ // for a fixed topic, and a computed one
		0x80: {nodes.KindRefusal, nodes.KindRefusal}, 0x83: {nodes.KindRefusal, nodes.KindRefusal},
		0x87: {nodes.KindOutage, nodes.KindRefusal}, 0x90: {nodes.KindOutage, nodes.KindRefusal},
		0x97: {nodes.KindOutage, nodes.KindOutage}, 0x99: {nodes.KindBadMessage, nodes.KindBadMessage},
	} {
		for i, fixed := range []bool{true, false} {
			if err := publishFailure(reason{code: code}, "a", fixed, false); nodes.KindOf(err) != want[i] {
				t.Errorf("%v has kind %d, want %d", err, nodes.KindOf(err), want[i])
			}
		}
	}
}
