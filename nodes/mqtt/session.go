package mqtt

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"flowbridge/nodes"
)

const socketBuffer = 64 << 10

// A session is one connection. It uses paho's packets without its client, which
// sends acknowledgements only on a timer, drops the last of them when it closes,
// and cannot report on publishes that are sent ahead.
type session struct {
	socket    net.Conn
	in        *bufio.Reader
	accepted  *packets.Connack
	keepAlive time.Duration
	life      *nodes.Life
	// hungUp is closed when there is no more to read.
	hungUp chan struct{}

	writing sync.Mutex
	out     *bufio.Writer

	// pings and pongs count; ponged wakes whoever waits for one.
	pings, pongs atomic.Int64
	ponged       chan struct{}
}

func dial(ctx context.Context, c *nodes.Connection, hello packets.Connect) (*session, error) {
	hello.ProtocolName, hello.ProtocolVersion = "MQTT", 5
	hello.Username, hello.UsernameFlag = c.Username, c.Username != ""
	hello.Password, hello.PasswordFlag = []byte(c.Password), c.Password != ""
	hello.KeepAlive = uint16(min(math.Ceil(2*c.Heartbeat.Seconds()), math.MaxUint16))
	hello.Properties = cmp.Or(hello.Properties, &packets.Properties{})
	return nodes.Dial(ctx, c, func(_ context.Context, _ nodes.Server, socket net.Conn) (*session, error) {
		s := &session{socket: socket, out: bufio.NewWriter(socket), hungUp: make(chan struct{}), ponged: make(chan struct{}, 1)}
		s.in = bufio.NewReaderSize(s, socketBuffer)
		return s, s.greet(&hello)
	})
}

func (s *session) greet(hello *packets.Connect) error {
	if err := s.send(hello); err != nil {
		return err
	}
	answer, err := packets.ReadPacket(s.in)
	if err != nil {
		return fmt.Errorf("no MQTT 5 greeting came (a broker that speaks only 3.1.1 will not do): %w", err)
	}
	accepted, isConnack := answer.Content.(*packets.Connack)
	if !isConnack {
		return fmt.Errorf("the server greeted with %s", answer.PacketType())
	}
	if accepted.ReasonCode != packets.ConnackSuccess {
		return fmt.Errorf("the broker turned the connection down: %w", reasonOf(accepted.ReasonCode, accepted.Properties))
	}
	if most := accepted.Properties.MaximumQOS; most != nil && *most == 0 {
		return errors.New("the broker offers only QoS 0, which confirms nothing")
	}
	// A broker may ask for more pings. If it asks for fewer, or none, its death must still be noticed.
	seconds := hello.KeepAlive
	if asked := accepted.Properties.ServerKeepAlive; asked != nil && *asked > 0 {
		seconds = min(cmp.Or(seconds, *asked), *asked)
	}
	s.accepted, s.keepAlive = accepted, time.Duration(seconds)*time.Second
	return nil
}

// Read gives up on a broker that is silent for three pings.
func (s *session) Read(into []byte) (int, error) {
	if s.keepAlive > 0 {
		_ = s.socket.SetReadDeadline(time.Now().Add(s.keepAlive * 3 / 2)) // if that fails, so does the read
	}
	return s.socket.Read(into)
}

// start gives each packet that is not the session's own business to handle.
func (s *session) start(lost func(error), handle func(packets.Packet) error) {
	s.life = nodes.NewLife(lost)
	go func() {
		defer close(s.hungUp)
		s.fail(s.readAll(handle))
	}()
	go s.life.Every(s.keepAlive/2, func() { _, _ = s.ping() }) // a failure ends the session
}

func (s *session) readAll(handle func(packets.Packet) error) error {
	for {
		packet, err := readPacket(s.in)
		if err != nil {
			return fmt.Errorf("the connection broke: %w", err)
		}
		switch content := packet.(type) {
		case *packets.Disconnect:
			return disconnected(reasonOf(content.ReasonCode, content.Properties))
		case *packets.Pingresp:
			s.pongs.Add(1)
			nodes.Wake(s.ponged)
		default:
			if err := handle(content); err != nil {
				return err
			}
		}
	}
}

// ping returns how many pongs show that the broker has read all that was sent before it.
func (s *session) ping() (int64, error) {
	return s.pings.Add(1), s.check(s.send(&packets.Pingreq{}))
}

func (s *session) send(packet io.WriterTo) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if _, err := packet.WriteTo(s.out); err != nil {
		return err
	}
	return s.out.Flush()
}

// check ends the session on an error, and returns the first cause.
func (s *session) check(err error) error {
	if err == nil {
		return nil
	}
	// A broker that hangs up says why first, and the reader is about to find that.
	select {
	case <-s.hungUp:
	case <-time.After(200 * time.Millisecond):
	}
	s.fail(err)
	return s.life.Cause()
}

func (s *session) fail(err error) {
	s.life.Lose(err)
	_ = s.socket.Close()
}

// Close lets the broker hang up, since a socket that is closed with data unread
// is reset, and the last acknowledgements could be lost with it.
func (s *session) Close() error {
	s.life.End()
	impatience := time.AfterFunc(time.Second, func() { _ = s.socket.Close() })
	defer impatience.Stop()
	_ = s.send(&packets.Disconnect{Properties: &packets.Properties{}}) // a broken connection needs no goodbye
	<-s.hungUp
	return nil
}
