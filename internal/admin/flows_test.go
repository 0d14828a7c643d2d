package admin

import (
	"net"
	"strings"
	"testing"

	"flowbridge/engine"
	"flowbridge/internal/testbroker"
)

func TestAnOutageNamesAValueFromTheEnvironmentWithoutShowingIt(t *testing.T) {
	rude, err := net.Listen("tcp", "127.0.0.1:0")
	testbroker.Must(t, err)
	defer rude.Close()
	go func() {
		for socket, err := rude.Accept(); err == nil; socket, err = rude.Accept() {
			_ = socket.Close()
		}
	}()
	t.Setenv("BROKER", rude.Addr().String())
	r := newRig(t, "connections: {mq: 'amqp://${BROKER}/'}\nnodes: [source: {connection: mq, queue: in}, sink: discard]")
	var reason string
	r.await("it is waiting", func(f Flow) bool { reason = f.Reason; return f.State == engine.Waiting })
	if !strings.Contains(reason, "${BROKER}") || strings.Contains(reason, rude.Addr().String()) {
		t.Errorf("the reason is %q", reason)
	}
}
