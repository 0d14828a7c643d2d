package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"flowbridge/nodes"
	"flowbridge/schema"
)

const (
	maxRetryAfter  = time.Hour
	maxExplanation = 300
	pingPatience   = 5 * time.Second
	// shortestSecret keeps every "1" or "v2" from being starred out of an explanation.
	shortestSecret = 4
)

// An attempt is one request, and says which kind of failure it met.
type attempt struct {
	*client
	delivery *nodes.Delivery
	sent     *http.Request
}

func (a attempt) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", a.delivery.Address.Name, fmt.Sprintf(format, args...))
}

func (a attempt) rejected(response *http.Response, explanation []byte) error {
	code := response.StatusCode
	status := strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code)))
	if target, err := response.Location(); err == nil && code/100 == 3 {
		return nodes.Refusal(a.errorf("%s, to %s://%s, was not followed: it would change the method or the server, or it goes round; use the final URL, or `accept_status`", status, target.Scheme, target.Host))
	}
	switch code {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired, http.StatusRequestTimeout,
		http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
		http.StatusInsufficientStorage, http.StatusNetworkAuthenticationRequired:
		return nodes.OutageFor(retryAfter(response.Header), a.errorf("%s", status))
	}
	if text := a.quote(string(explanation)); text != "" {
		status += ": " + text
	}
	return nodes.Refusal(a.errorf("%s", status))
}

func retryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(h.Get("Date")) // by the server's own clock
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), maxRetryAfter)
}

// broken is deliver's end where no whole response came.
func (a attempt) broken(err error, connected bool) error {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err // the outer one quotes the URL
	}
	timedOut := a.sent.Context().Err() != nil
	switch {
	case a.ctx.Err() != nil:
		return a.ctx.Err()
	case !connected:
		a.delivery.Fail(nodes.Outage(a.errorf("cannot connect: %s", a.quote(err.Error()))))
		return nil
	case timedOut && a.answered != nil:
		a.delivery.Fail(nodes.Refusal(fmt.Errorf("%w from %s within %s", nodes.ErrNoAnswer, a.delivery.Address.Name, a.timeout)))
		return nil
	case timedOut:
		return nodes.Outage(a.errorf("no response came within %s", a.timeout))
	}
	err = a.errorf("the connection broke: %s", a.quote(err.Error()))
	if !a.serverIsUp() {
		return nodes.Outage(err)
	}
	return err
}

// serverIsUp tells a message that breaks connections from a load balancer that
// accepts them with no server behind it. `OPTIONS *` is HTTP's ping.
func (a attempt) serverIsUp() bool {
	ctx, cancel := context.WithTimeout(a.ctx, min(a.timeout, pingPatience))
	defer cancel()
	ping := &http.Request{Method: http.MethodOptions, URL: &url.URL{Scheme: a.sent.URL.Scheme, Host: a.sent.URL.Host, Path: "*"}, Header: http.Header{}}
	response, err := a.web.Transport.RoundTrip(ping.WithContext(ctx))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode < http.StatusBadGateway
}

// quote makes one short line, with no secret in it, of what came from outside.
func (a attempt) quote(text string) string {
	secrets := slices.Clone(a.secrets)
	for name, values := range a.sent.Header {
		if roleOf(name) == credential {
			secrets = append(secrets, strings.FieldsFunc(values[0], func(c rune) bool { return strings.ContainsRune(" ;=", c) })...)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may hold another
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, schema.Hidden)
		}
	}
	words := strings.FieldsFunc(text, func(c rune) bool { return c == ' ' || !unicode.IsPrint(c) })
	if text = strings.Join(words, " "); len(text) > maxExplanation {
		text = text[:maxExplanation] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
