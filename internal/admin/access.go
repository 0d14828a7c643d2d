package admin

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// A token lets its holder in.
type token struct {
	text     string
	readOnly bool
}

// holder finds the token that a request shows, or that its session was made from.
func (s *Server) holder(r *http.Request) (token, bool) {
	scheme, shown, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	for _, t := range s.tokens {
		if strings.EqualFold(scheme, "Bearer") && sameSecret(shown, t.text) || scheme == "" && t.madeSessionOf(r) && !s.signOuts.has(r.Context(), cookieOf(r)) {
			return t, true
		}
	}
	return token{}, false
}

// sameSecret compares digests, which hides the length as well.
func sameSecret(a, b string) bool {
	digestA, digestB := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return hmac.Equal(digestA[:], digestB[:])
}

// guard lets in those who hold a token, unless another site's page is asking for them.
func (s *Server) guard(changes bool, next func(http.ResponseWriter, *http.Request, token)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch t, known := s.holder(r); {
		case isCrossOrigin(r):
			refuse(w, http.StatusForbidden, "a page from another origin may not use this API")
		case !known:
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "the token is missing or wrong; it is the engine's "+TokenVariable+" or, without that, "+tokenFile+" in its data folder")
		case changes && t.readOnly:
			refuse(w, http.StatusForbidden, "this token is read-only")
		default:
			r.Body = http.MaxBytesReader(w, r.Body, maxRequest)
			next(w, r.WithContext(withActor(r.Context(), actorOf(r))), t)
		}
	}
}

// isCrossOrigin holds reads to the rule that the library has for writes.
func isCrossOrigin(r *http.Request) bool {
	return http.NewCrossOriginProtection().Check(&http.Request{Method: post, Host: r.Host, Header: r.Header, URL: r.URL}) != nil
}

func actorOf(r *http.Request) string {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	name := r.Header.Get(actorHeader)
	if r.Header.Get(sessionHeader) != "" {
		name = "console"
	}
	if name == "" {
		return address
	}
	return fmt.Sprintf("%.64s@%s", name, address)
}

// checkHost stops a site that points its own name at this server from passing for
// the same origin. Such a site has no token, and gains nothing from the monitoring
// pages of a server that other machines can read anyway.
func (s *Server) checkHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		host := (&url.URL{Host: r.Host}).Hostname()
		_, hasToken := s.holder(r)
		public := s.Exposed && slices.Contains([]string{"/healthz", "/readyz", "/metrics"}, r.URL.Path)
		if !hasToken && !public && !s.isCalled(host) {
			refuse(w, http.StatusMisdirectedRequest, fmt.Sprintf("without a valid token this server does not answer to the name %q; use its IP address, or give `run` that name with --admin-host", host))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) isCalled(host string) bool {
	_, notAddress := netip.ParseAddr(host)
	return notAddress == nil || s.certificate != nil && s.certificate.VerifyHostname(host) == nil ||
		slices.ContainsFunc(s.hosts, func(name string) bool { return strings.EqualFold(name, host) })
}
