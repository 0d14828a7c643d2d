package main

import (
	"bufio"
	"fmt"
	"net"
	"net/url"
	"strings"
)

// stompConn speaks as much STOMP as ActiveMQ needs for text messages.
type stompConn struct {
	out *bufio.Writer
	in  *bufio.Reader
}

func dialSTOMP(broker *url.URL) (stompConn, error) {
	socket, err := net.Dial("tcp", broker.Host)
	if err != nil {
		return stompConn{}, err
	}
	c := stompConn{bufio.NewWriterSize(socket, 64<<10), bufio.NewReaderSize(socket, 64<<10)}
	password, _ := broker.User.Password()
	if err = c.flush("CONNECT\naccept-version:1.2\nhost:/\nlogin:%s\npasscode:%s\n\n\x00", broker.User.Username(), password); err == nil {
		_, err = c.expect("CONNECTED")
	}
	return c, err
}

// flush sends a frame, after any that were written before it.
func (c stompConn) flush(frame string, args ...any) error {
	fmt.Fprintf(c.out, frame, args...)
	return c.out.Flush()
}

func (c stompConn) expect(command string) (string, error) {
	frame, err := c.in.ReadString(0)
	if frame = strings.Trim(frame, "\n\x00"); err == nil && !strings.HasPrefix(frame, command) {
		err = fmt.Errorf("the broker sent %.300q", frame)
	}
	return frame, err
}

type stompSource struct {
	stompConn
	unacknowledged chan string
}

func openSTOMPSource(broker *url.URL, queue string, window int) (bareSource, error) {
	conn, err := dialSTOMP(broker)
	if err == nil {
		err = conn.flush("SUBSCRIBE\nid:s\ndestination:/queue/%s\nack:client\nactivemq.prefetchSize:%d\n\n\x00", queue, window)
	}
	return stompSource{conn, make(chan string, window)}, err
}

func (s stompSource) receive() (bareMessage, error) {
	frame, err := s.expect("MESSAGE")
	headers, body, _ := strings.Cut(frame, "\n\n")
	header := func(name string) string {
		_, rest, _ := strings.Cut(headers, "\n"+name+":")
		value, _, _ := strings.Cut(rest, "\n")
		return value
	}
	s.unacknowledged <- header("ack")
	return bareMessage{id: header("message-id"), properties: map[string]any{"n": header("n")}, body: []byte(body)}, err
}

// acknowledge names only the last, which stands for those before it.
func (s stompSource) acknowledge(count int) error {
	for range count - 1 {
		<-s.unacknowledged
	}
	return s.flush("ACK\nid:%s\n\n\x00", <-s.unacknowledged)
}

// ActiveMQ waits for its disk once for each message or transaction.
// So each transaction of a stompTarget holds what came while the one before it was being stored.
type stompTarget struct {
	stompConn
	queue   string
	waiting chan bareMessage
}

func openSTOMPTarget(broker *url.URL, queue string, window int) (bareTarget, error) {
	conn, err := dialSTOMP(broker)
	return stompTarget{conn, queue, make(chan bareMessage, window)}, err
}

func (t stompTarget) send(m bareMessage) error {
	t.waiting <- m
	return nil
}

// stored leaves half the window for the source to refill meanwhile.
func (t stompTarget) stored() (count int, err error) {
	fmt.Fprint(t.out, "BEGIN\ntransaction:t\n\n\x00")
	for ; count == 0 || len(t.waiting) > 0 && count < cap(t.waiting)/2; count++ {
		m := <-t.waiting
		fmt.Fprintf(t.out, "SEND\ndestination:/queue/%s\ntransaction:t\npersistent:true\ncontent-type:%s\nid:%s\n\n%s\x00", t.queue, m.contentType, m.id, m.body)
	}
	if err = t.flush("COMMIT\ntransaction:t\nreceipt:t\n\n\x00"); err == nil {
		_, err = t.expect("RECEIPT")
	}
	return count, err
}
