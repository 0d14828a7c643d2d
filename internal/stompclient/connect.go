package stompclient

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"
)

// Login is what goes into the CONNECT frame.
type Login struct {
	Host, User, Password, ClientID string
	// Escape is for servers that unescape the CONNECT frame, which the protocol
	// says they should not.
	Escape bool
	// Heartbeat is asked for in both directions. Zero asks for none.
	Heartbeat time.Duration
	// MaxBody bounds the body of each frame that the server sends.
	MaxBody int
}

// silentBeats is how many of the server's heartbeats may go missing.
const silentBeats = 3

// Connect logs in. It waits until the server answers or the socket is closed. The
// connection does nothing more until Run.
func Connect(socket net.Conn, login Login) (*Conn, error) {
	hello, err := login.frame()
	if err != nil {
		return nil, err
	}
	if _, err := socket.Write(hello); err != nil {
		return nil, err
	}
	c := newConn(socket, login.MaxBody)
	greeting, err := c.reader.next()
	switch {
	case err != nil:
		return nil, explainEOF(err)
	case greeting.Command == "ERROR":
		for i, h := range greeting.Headers {
			greeting.Headers[i].Value = V12.unescape(h.Value)
		}
		return nil, serverError(&greeting)
	case greeting.Command != "CONNECTED":
		return nil, fmt.Errorf("the server does not speak STOMP here: it answered %.40q", greeting.Command)
	}
	c.Version = map[string]Version{"1.1": V11, "1.2": V12}[greeting.Get("version")]
	c.Server, c.Session = greeting.Get("server"), c.Version.unescape(greeting.Get("session"))
	c.reader.version = c.Version
	sends, wants, _ := strings.Cut(greeting.Get("heart-beat"), ",")
	c.in.patience = silentBeats * agreedBeat(login.Heartbeat, sends)
	c.beat = agreedBeat(login.Heartbeat, wants)
	return c, nil
}

func (l Login) frame() ([]byte, error) {
	beat := l.Heartbeat.Milliseconds()
	frame := fmt.Appendf(nil, "CONNECT\naccept-version:1.0,1.1,1.2\nheart-beat:%d,%d\n", beat, beat)
	for _, h := range []Header{{"host", l.Host}, {"login", l.User}, {"passcode", l.Password}, {"client-id", l.ClientID}} {
		if strings.ContainsAny(h.Value, "\x00\r\n") {
			return nil, fmt.Errorf("the %s holds a line break or a NUL, which STOMP cannot carry", h.Name)
		}
		if l.Escape {
			h.Value = strings.ReplaceAll(h.Value, `\`, `\\`)
		}
		if h.Value != "" {
			frame = fmt.Appendf(frame, "%s:%s\n", h.Name, h.Value)
		}
	}
	return append(frame, '\n', 0), nil
}

// agreedBeat is the slower of the two sides' rates, or zero if either wants none.
func agreedBeat(ours time.Duration, theirs string) time.Duration {
	millis, err := strconv.ParseInt(strings.TrimSpace(theirs), 10, 32)
	if err != nil || millis <= 0 || ours <= 0 {
		return 0
	}
	return max(ours, time.Duration(millis)*time.Millisecond)
}

// A patientReader gives up on a silent server. Only time spent waiting counts,
// so a client that has stopped reading does not blame the server.
type patientReader struct {
	socket   net.Conn
	patience time.Duration
	// hungry, if set, is signalled before each read.
	hungry chan struct{}
}

func (r *patientReader) Read(p []byte) (int, error) {
	signal(r.hungry)
	if r.patience > 0 {
		_ = r.socket.SetReadDeadline(time.Now().Add(r.patience)) // if this fails, so does Read
	}
	n, err := r.socket.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("the broker has sent no heartbeat for %v", r.patience)
	}
	return n, err
}
