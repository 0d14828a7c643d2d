package stompclient

import (
	"bufio"
	"io"
	"net"
	"testing"
	"time"
)

func TestAServerIsProddedInTheMiddleOfAFrame(t *testing.T) {
	client, server := net.Pipe()
	c := newConn(client, 100)
	c.Run(Reading{Prod: true})
	defer c.Close()
	defer server.Close()
	_ = server.SetDeadline(time.Now().Add(time.Minute))
	in := bufio.NewReader(server)
	for _, piece := range []string{"", "MESSAGE\n\n", "half a body"} {
		if piece != "" {
			_, _ = io.WriteString(server, piece)
		}
		if beat, err := in.ReadByte(); beat != '\n' {
			t.Fatalf("got %q and %v after %q, want a heartbeat", beat, err, piece)
		}
	}
}
