package main

import (
	"bufio"
	"fmt"
	"net"
	"net/url"
	"strings"
)

// stompTarget sends to ActiveMQ, which waits for its disk once for each message or transaction.
// So each transaction holds all that came while the one before it was being stored.
type stompTarget struct {
	out     *bufio.Writer
	in      *bufio.Reader
	queue   string
	waiting chan bareMessage
}

func openSTOMPTarget(broker *url.URL, queue string, window int) (bareTarget, error) {
	conn, err := net.Dial("tcp", broker.Host)
	if err != nil {
		return nil, err
	}
	t := stompTarget{bufio.NewWriterSize(conn, 64<<10), bufio.NewReader(conn), queue, make(chan bareMessage, window)}
	password, _ := broker.User.Password()
	fmt.Fprintf(t.out, "CONNECT\naccept-version:1.2\nhost:/\nlogin:%s\npasscode:%s\n\n\x00", broker.User.Username(), password)
	return t, t.expect("CONNECTED")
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
	fmt.Fprint(t.out, "COMMIT\ntransaction:t\nreceipt:t\n\n\x00")
	return count, t.expect("RECEIPT")
}

// expect sends what was written, and reads the answer.
func (t stompTarget) expect(command string) error {
	if err := t.out.Flush(); err != nil {
		return err
	}
	frame, err := t.in.ReadString(0)
	if err == nil && !strings.HasPrefix(strings.TrimSpace(frame), command) {
		err = fmt.Errorf("the broker answered %.300q", frame)
	}
	return err
}
