package http

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"flowbridge/internal/message"
	"flowbridge/nodes"
)

// otherSites keeps a web page from using its visitor's browser to reach a port on loopback or behind a firewall.
var otherSites = http.NewCrossOriginProtection()

// turnAway gives the answer to a request that the site does not take, or nil.
func (s *site) turnAway(r *http.Request) *answer {
	switch {
	case !s.authorises(r):
		return failure(http.StatusUnauthorized, "the token is missing or wrong").with("WWW-Authenticate", "Bearer")
	case !slices.Contains(s.Methods, r.Method):
		allowed := strings.Join(s.Methods, ", ")
		return failure(http.StatusMethodNotAllowed, "this path takes only "+allowed).with("Allow", allowed)
	case otherSites.Check(r) != nil || s.isRebound(r):
		return failure(http.StatusForbidden, "requests from the pages of other sites are not accepted")
	case r.Header.Get("Content-Range") != "":
		return failure(http.StatusBadRequest, "a part of a body cannot be a message; send the whole, without Content-Range")
	case r.ContentLength > int64(s.MaxBody):
		return s.tooLarge()
	}
	return nil
}

// isRebound spots a page whose own host name was pointed at loopback, which a browser takes for the same site.
func (s *site) isRebound(r *http.Request) bool {
	origin, err := url.Parse(r.Header.Get("Origin"))
	return err == nil && origin.Scheme == "http" && !nodes.IsLoopback(origin.Hostname()) && nodes.IsLoopback(s.host) && !s.knowsClients()
}

func (s *site) authorises(r *http.Request) bool {
	if s.Token == nil {
		return true
	}
	given := r.Header.Get(s.TokenHeader)
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); s.TokenHeader == "" && strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(token)
	}
	// Digests are of one length, so the time taken does not tell the token's.
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(*s.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func (s *site) knowsClients() bool { return s.Token != nil || clientAuthorities(s.security) != nil }

func (s *site) message(r *http.Request, body []byte) (*message.Message, error) {
	query, err := queryOf(r.URL)
	if err != nil {
		return nil, err
	}
	client, _, _ := net.SplitHostPort(r.RemoteAddr)
	m := messageOf(r.Header, body)
	m.Headers.Destination = r.URL.Path
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		m.Headers.UserID = r.TLS.PeerCertificates[0].Subject.CommonName
	}
	m.Vendor = message.Properties{
		{Name: "http_method", Value: r.Method}, {Name: "http_path", Value: r.URL.Path}, {Name: "http_query", Value: query},
		{Name: "http_client", Value: client}, {Name: "host", Value: r.Host},
	}
	for _, header := range slices.Sorted(maps.Keys(r.Header)) {
		name, value := strings.ToLower(header), strings.Join(r.Header[header], ", ")
		switch s.roleOf(r, name) {
		case application:
			m.Accept(name, value)
		case exchange:
			m.Vendor = append(m.Vendor, message.Property{Name: name, Value: value})
		case credential, framing:
		}
	}
	return m, nil
}

func (s *site) roleOf(r *http.Request, name string) role {
	is := func(other string) bool { return strings.EqualFold(name, other) }
	switch {
	case httpguts.HeaderValuesContainsToken(r.Header["Connection"], name):
		return framing
	case slices.ContainsFunc(s.KeepHeaders, is):
		return exchange
	case is(s.TokenHeader):
		return credential
	case strings.HasPrefix(name, message.CarriedPrefix) && name != message.HopsProperty && !s.knowsClients():
		return exchange // a stranger may not pick a routing key or a reply queue
	}
	return roleOf(name)
}

// queryOf gives a list for a name that is repeated, and else text.
func queryOf(u *url.URL) (map[string]any, error) {
	parameters, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errors.New("the query cannot be read: each % and ; in it must be percent-encoded")
	}
	query := make(map[string]any, len(parameters))
	for name, values := range parameters {
		list := make([]any, len(values))
		for i, value := range values {
			list[i] = value
		}
		if query[name] = list; len(list) == 1 {
			query[name] = list[0]
		}
	}
	return query, nil
}
