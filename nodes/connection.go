package nodes

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"flowbridge/schema"
)

// handshakeTimeout bounds each server's turn, so that one that accepts and never
// answers does not hide the rest of a failover list.
const handshakeTimeout = 10 * time.Second

// CloseTimeout is how long a broker has to answer a goodbye. One that is blocked never does.
const CloseTimeout = 1500 * time.Millisecond

// A Connection says how to reach a broker. It holds nothing open: each source and
// sink dials for itself, or joins a Pool.
type Connection struct {
	Name      string
	Connector *Connector
	// Servers is the failover list.
	Servers []Server
	// Username and Password come from their settings, or else from the URL.
	Username string
	Password schema.Secret
	// Heartbeat is how often each end shows that it is alive.
	Heartbeat time.Duration
	// Own points to the filled-in Connector.Connection, if the connector has one.
	Own any
	// Fingerprint is the same for connections of one name and meaning, in whichever file.
	Fingerprint string
}

// A Server is one entry of a failover list.
type Server struct {
	// URL has a port and no user or password.
	URL *url.URL
	// TLS is nil for a plain scheme.
	TLS *tls.Config
}

// IsLoopback tells whether what is sent to a host stays on this machine.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// HasCertificate tells whether the client shows a certificate, which can stand in for a login.
func (s Server) HasCertificate() bool {
	return s.TLS != nil && (len(s.TLS.Certificates) > 0 || s.TLS.GetClientCertificate != nil)
}

// VirtualHost is the one that the URL's path names, if any.
func (s Server) VirtualHost() string { return strings.TrimPrefix(s.URL.Path, "/") }

// Dial tries each server in turn until handshake succeeds on its socket, which is
// past TLS by then. The socket is closed if the handshake fails or takes too long.
func Dial[T any](ctx context.Context, c *Connection, handshake func(context.Context, Server, net.Conn) (T, error)) (T, error) {
	var none T
	var failures error
	for _, server := range c.Servers {
		session, err := dialServer(ctx, server, handshake)
		if err == nil {
			return session, nil
		}
		err = fmt.Errorf("cannot connect to %s: %w", server.URL.Host, err)
		if failures != nil {
			err = fmt.Errorf("%w; %w", failures, err)
		}
		failures = err
	}
	return none, Outage(failures)
}

func dialServer[T any](ctx context.Context, server Server, handshake func(context.Context, Server, net.Conn) (T, error)) (T, error) {
	var none T
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if server.TLS != nil {
		dial = (&tls.Dialer{Config: server.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", server.URL.Host)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		err = op.Err // the rest only repeats the address
	}
	if err != nil {
		return none, err
	}
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	session, err := handshake(ctx, server, socket)
	if !keep() {
		return none, fmt.Errorf("the server did not finish its greeting: %w", ctx.Err())
	}
	if err != nil {
		_ = socket.Close()
		return none, err
	}
	return session, nil
}
