package http

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"flowbridge/internal/message"
	"flowbridge/nodes"
)

const (
	// turn is how long Send works before it reports, so that early messages do not wait for a whole batch.
	turn         = 10 * time.Millisecond
	maxRedirects = 5
	// maxUnwanted is how much of a body is read only to keep the connection, or to explain an error.
	maxUnwanted = 64 << 10
	// standIns are the headers for which HTTP has no field.
	standIns = (message.Destination - 1) &^ (message.ContentType | message.ContentEncoding)

	withheld = "a property named like a credential or one of HTTP's own headers was not sent; to send it, name it under `headers`"
)

// A client makes one request at a time.
type client struct {
	*service
	link nodes.Link
	web  *http.Client
	// ctx ends at Close alone, so that a pause or a reload lets a request finish, and does not repeat it.
	ctx    context.Context
	cancel context.CancelFunc
}

func newClient(s *service, link nodes.Link) *client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.MaxResponseHeaderBytes = s.security.Clone(), 1<<20
	// A timeout leaves an HTTP/2 connection open, so a dead one would swallow request after request.
	quiet := min(max(s.timeout, time.Second), 10*time.Second)
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: quiet, PingTimeout: quiet}
	ctx, cancel := context.WithCancel(context.Background())
	return &client{service: s, link: link, web: &http.Client{Transport: transport, CheckRedirect: checkRedirect}, ctx: ctx, cancel: cancel}
}

// checkRedirect follows only what repeats the same request to the same server.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	first := earlier[0]
	if len(earlier) > maxRedirects || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

func (c *client) Send(ctx context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for i, began := 0, time.Now(); i < len(batch) && (i == 0 || time.Since(began) < turn); i++ {
		d := &batch[i]
		if err := c.deliver(d); err != nil {
			for unsent := i + 1; unsent < len(batch); unsent++ {
				batch[unsent].Fail(nodes.Outage(err))
			}
			return nil, err
		}
		if nodes.KindOf(d.Err) == nodes.KindOutage {
			break // nothing may overtake it
		}
	}
	return nil, nil
}

// deliver gives a verdict or, if the server may or may not have the message, an error.
func (c *client) deliver(d *nodes.Delivery) error {
	ctx, cancel := context.WithTimeout(c.ctx, c.timeout)
	defer cancel()
	var connected atomic.Bool
	request, err := c.request(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}), d)
	if err != nil {
		d.Fail(nodes.BadMessage(err))
		return nil
	}
	a := attempt{c, d, request}
	response, err := c.web.Do(request)
	if err != nil {
		return a.broken(err, connected.Load())
	}
	defer response.Body.Close()
	succeeded := response.StatusCode/100 == 2 || slices.Contains(c.AcceptStatus, response.StatusCode)
	if !succeeded || c.answered == nil {
		explanation, _ := io.ReadAll(io.LimitReader(response.Body, maxUnwanted)) // the status has decided already
		if succeeded {
			d.Confirm()
		} else {
			d.Fail(a.rejected(response, explanation))
		}
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, c.maxResponse+1))
	if err != nil {
		return a.broken(err, true)
	}
	c.pass(d, response, body)
	return nil
}

func (c *client) request(ctx context.Context, d *nodes.Delivery) (_ *http.Request, err error) {
	m, computed, h := *d.Message, d.Address.Detail.(*call), http.Header{"User-Agent": {"flowbridge"}}
	m.TargetVendor = nil
	for name, value := range m.Outgoing(standIns) {
		if roleOf(name) != application {
			c.link.Notice(withheld)
		} else if err := addHeader(h, name, value); err != nil {
			return nil, err
		}
	}
	var body []byte
	if c.Method != http.MethodGet && c.Method != http.MethodHead {
		if body, err = content(h, &m); err != nil {
			return nil, err
		}
	}
	if err := addVendor(h, d.Message); err != nil {
		return nil, err
	}
	maps.Copy(h, computed.header)
	request, err := http.NewRequestWithContext(ctx, c.Method, computed.url, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("%s: the URL is not valid", d.Address.Name)
	}
	request.Header, request.Host = h, h.Get("Host")
	return request, nil
}

// pass settles a request that has its answer.
func (c *client) pass(d *nodes.Delivery, response *http.Response, body []byte) {
	if int64(len(body)) > c.maxResponse {
		d.Fail(nodes.Refusal(fmt.Errorf("the answer from %s is larger than max_response, %s", d.Address.Name, humanize.IBytes(uint64(c.maxResponse)))))
		return
	}
	merged, err := c.answered(d.Message, messageOf(response.Header, body))
	if err != nil {
		d.Fail(nodes.BadMessage(fmt.Errorf("cannot store the answer from %s: %w", d.Address.Name, err)))
		return
	}
	others := slices.DeleteFunc(slices.Clone(merged.Vendor), func(p message.Property) bool { return p.Name == statusName })
	merged.Vendor = append(others, message.Property{Name: statusName, Value: int64(response.StatusCode)})
	d.Message = merged
	d.Confirm()
}

func (c *client) Close() error {
	c.cancel()
	c.web.CloseIdleConnections()
	return nil
}
