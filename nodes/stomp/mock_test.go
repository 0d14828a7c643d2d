package stomp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"flowbridge/internal/message"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
)

// A mock is a server for what the real brokers cannot be made to do. It shows the
// test each frame, and gives a receipt unless answer has something else to say.
type mock struct {
	*rig
	frames chan string
}

func newMock(t *testing.T, greeting string, answer func(frame, receipt string) string) mock {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	m := mock{onAddress(t, listener.Addr().String()), make(chan string, 1000)}
	go func() {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		defer socket.Close()
		for in := bufio.NewReader(socket); ; {
			frame, err := in.ReadString(0)
			if err != nil {
				return
			}
			frame = strings.TrimLeft(frame, "\n")
			m.frames <- frame
			_, receipt, asked := strings.Cut(frame, "\nreceipt:")
			receipt, _, _ = strings.Cut(receipt, "\n")
			reply := answer(frame, receipt)
			if strings.HasPrefix(frame, "CONNECT") {
				reply = "CONNECTED\n" + greeting + "\n\x00\n"
			} else if reply == "" && asked {
				reply = receiptFrame(receipt)
			}
			_, _ = io.WriteString(socket, reply)
		}
	}()
	return m
}

func receiptFrame(id string) string { return "RECEIPT\nreceipt-id:" + id + "\n\n\x00\n" }

func errorFrame(id, text string) string {
	return "ERROR\nreceipt-id:" + id + "\nmessage:" + text + "\n\n\x00\n"
}

// echoOf is the message that an echo comes back as, or nothing for another frame.
func echoOf(frame string) string {
	if _, rest, found := strings.Cut(frame, "SEND\ndestination:"+echoQueue+"\n"); found {
		return "MESSAGE\nsubscription:echo\n" + rest + "\n"
	}
	return ""
}

func agreeable(_, _ string) string { return "" }

// seen returns the frames so far that start with a command.
func (m mock) seen(command string) (frames []string) {
	for len(m.frames) > 0 {
		if frame := <-m.frames; strings.HasPrefix(frame, command) {
			frames = append(frames, frame)
		}
	}
	return frames
}

func delivering(count int, headers string) func(frame, receipt string) string {
	return func(frame, receipt string) (reply string) {
		if strings.HasPrefix(frame, "SUBSCRIBE") {
			reply = receiptFrame(receipt)
			for n := range count {
				reply += fmt.Sprintf("MESSAGE\nmessage-id:ID:a:%d\n%s\n%d\x00\n", n, headers, n)
			}
		}
		return reply
	}
}

func TestVersion10AcknowledgesOnlyAFinishedPrefix(t *testing.T) {
	m := newMock(t, "", delivering(4, `path:C:\new`+"\n"))
	s := m.Source(queueNamed("q"))
	got := m.Receive(s, 4)
	m.Same("properties", got[0].Message.Properties, message.Properties{{Name: "path", Value: `C:\new`}})
	m.Same("transient", got[0].Message.Headers.Transient, false)
	m.Ack(s, got[1], got[3])
	m.Ack(s, got[0])
	if err := s.(nodes.Syncer).Sync(m.Ctx); !errors.Is(err, nodes.ErrSyncLater) {
		t.Errorf("got %v from Sync, though the broker has yet to hear of the last message", err)
	}
	m.Must(s.Close())
	m.Same("acknowledgements", m.seen("ACK"), []string{"ACK\nmessage-id:ID:a:1\nsubscription:1\n\n\x00"})
}

func TestVersion10RefusesALineFeed(t *testing.T) {
	m := newMock(t, "", agreeable)
	batch := addressed("q", withProperty("a", "b\nc"), withProperty("a", `b:\c`))
	m.Must(m.TrySend(m.Sink(queueNamed("q")), batch))
	m.WantVerdicts(batch, "BC")
	if sent := m.seen("SEND"); len(sent) != 1 || !strings.Contains(sent[0], "\na:b:\\c\n") || strings.Contains(sent[0], "content-length") {
		t.Errorf("got %q, want one text frame with the value unescaped", sent)
	}
}

func TestAnUnknownBrokerIsNotTrustedWithASelector(t *testing.T) {
	e := queueNamed("q")
	e.Selector = "a = 1"
	_, err := newMock(t, "version:1.2\n", agreeable).OpenSource(e)
	nodetest.ErrorSays(t, err, "headers: {selector")
}

func TestActiveMQsRefusals(t *testing.T) {
	const denied, full = "User bridge is not authorized to write to: queue://q", "Usage Manager Memory Limit reached"
	for _, c := range []struct{ name, queue, refusal, verdicts string }{
		{"a fixed queue is denied", "q", denied, "???"},
		{"a computed queue is denied", nodetest.Computed, denied, "CRC"},
		{"the broker is full", nodetest.Computed, full, "???"},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMock(t, "version:1.2\nserver:ActiveMQ/6.1.0\n", func(frame, receipt string) string {
				if strings.HasSuffix(frame, "\n\n1\x00") {
					return errorFrame(receipt, c.refusal)
				}
				return echoOf(frame)
			})
			s, batch := m.Sink(queueNamed(c.queue)), addressed("q", numbered(0, 3)...)
			err := m.TrySend(s, batch)
			m.Must(s.Close())
			m.WantVerdicts(batch, c.verdicts)
			if c.verdicts == "???" {
				m.WantOutage(err, c.refusal)
				m.Same("commits", m.seen("COMMIT"), []string(nil))
			}
		})
	}
}

func TestActiveMQIsAskedForNoReceiptsWhileItCanEcho(t *testing.T) {
	for _, c := range []struct {
		name     string
		receipts int
		answer   func(frame, receipt string) string
	}{
		{"echoes", 0, func(frame, _ string) string { return echoOf(frame) }},
		{"no temporary queue", 3, func(frame, receipt string) string {
			if strings.Contains(frame, echoQueue) {
				const denied = "User bridge is not authorized to create: temp-queue://ID:a:1"
				return errorFrame("", denied) + errorFrame(receipt, denied) // for the queue, and for the subscription
			}
			return ""
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMock(t, "version:1.2\nserver:ActiveMQ/6.1.0\n", c.answer)
			m.Send(m.Sink(queueNamed("q")), addressed("q", numbered(0, 3)...))
			sent := strings.Join(m.seen("SEND\ndestination:/queue/q"), "")
			m.Same("messages and receipts", []int{strings.Count(sent, "SEND\n"), strings.Count(sent, "\nreceipt:")}, []int{3, c.receipts})
		})
	}
}

func TestATransactionFitsAQueueOfOneMegabyte(t *testing.T) {
	m := newMock(t, "version:1.2\nserver:ActiveMQ/6.1.0\n", func(frame, _ string) string { return echoOf(frame) })
	m.Send(m.Sink(queueNamed("q")), addressed("q", numbered(0, 980)...)) // the broker counts over 1 KiB for each
	m.Same("commits", len(m.seen("COMMIT")), 2)
}

func TestCheckpointsAreNotLeftInActiveMQsHeap(t *testing.T) {
	for release, mode := range map[string]string{"5.15.0": "client-individual", "5.15.1": "client", "6.3.3": "client"} {
		m := newMock(t, "version:1.2\nserver:ActiveMQ/"+release+"\n", delivering(1, ""))
		c, _ := m.checkpointer("q")
		m.wantCheckpoint(c, "state", "0")
		if frame := m.seen("SUBSCRIBE")[0]; !strings.Contains(frame, "\nack:"+mode+"\n") {
			t.Errorf("%s got %q, want ack:%s", release, frame, mode)
		}
	}
}

func TestTextEncodingGoesByTheRelease(t *testing.T) {
	for server, want := range map[string]bool{
		"ActiveMQ/5.17.7": true, "ActiveMQ/5.18.5": true, "ActiveMQ/5.18.6": false, "ActiveMQ/5.19.0": false,
		"ActiveMQ/6.1.3": true, "ActiveMQ/6.1.4": false, "ActiveMQ/6.3.3-SNAPSHOT": false, "": false,
	} {
		if got := releaseOf(server).wantsJavaText(); got != want {
			t.Errorf("%q wants Java's text: got %v", server, got)
		}
	}
}

func TestCloseEndsCallsOnABrokerThatWithholdsReceipts(t *testing.T) {
	deliver := delivering(100, "")
	withholding := func(frame, receipt string) string { return deliver(frame, receipt) + "\n" }

	m := newMock(t, "", withholding)
	source := m.Source(queueNamed("q"))
	m.Receive(source, 1)
	m.Must(source.Close())

	m = newMock(t, "", withholding)
	sink, batch := m.Sink(queueNamed("q")), addressed("q", text("x"))
	wait, err := sink.Send(m.Ctx, batch)
	m.Must(err)
	ended := make(chan error, 1)
	go func() { ended <- wait(context.Background()) }()
	m.Must(sink.Close())
	nodetest.ErrorSays(t, nodetest.Await(t, "the wait ends", ended), "closed")
	m.WantVerdicts(batch, "?")
}

func TestSourceStopsReadingPastItsBytes(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	written := make(chan int, 1)
	go func() {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		defer socket.Close()
		in := bufio.NewReader(socket)
		for _, reply := range []string{"CONNECTED\n\n\x00", receiptFrame("1.0")} {
			_, _ = in.ReadString(0)
			_, _ = io.WriteString(socket, reply)
		}
		count, frame := 0, "MESSAGE\n\n"+strings.Repeat("x", 100_000)+"\x00"
		for ; count < 5000 && err == nil; count++ {
			_ = socket.SetWriteDeadline(time.Now().Add(300 * time.Millisecond))
			_, err = io.WriteString(socket, frame)
		}
		written <- count
	}()
	s := onAddress(t, listener.Addr().String()).Source(topicNamed("t"))
	defer s.Close()
	if count := nodetest.Await(t, "the server is held up", written); count > 1000 {
		t.Errorf("the source took %d messages of 100 KB that nobody asked for", count)
	}
}
