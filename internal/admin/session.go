package admin

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A browser's session has two halves, each of no use alone. The cookie is out of
// reach of scripts, but goes to every port of the host. The key is the token's
// signature of the cookie, and only the console's own origin has it. So a session
// outlasts a restart and ends when the token changes, and only sign-outs are kept.
const (
	sessionHeader = "Flowbridge-Session"
	sessionLife   = 7 * 24 * time.Hour
)

type session struct {
	ReadOnly bool   `json:"read_only"`
	Key      string `json:"key,omitempty"`
}

func (s *Server) serveSessions(mux *http.ServeMux) {
	mux.Handle("POST "+Prefix+"/session", s.guard(reads, beginSession))
	mux.Handle("GET "+Prefix+"/session", s.guard(reads, func(w http.ResponseWriter, _ *http.Request, t token) {
		reply(w, http.StatusOK, session{ReadOnly: t.readOnly})
	}))
	mux.Handle("DELETE "+Prefix+"/session", s.guard(reads, func(w http.ResponseWriter, r *http.Request, t token) {
		setCookie(w, r, "", -time.Second)
		if t.madeSessionOf(r) {
			if err := s.signOuts.add(r.Context(), cookieOf(r)); err != nil {
				refuse(w, http.StatusServiceUnavailable, "the session has ended here, but the store cannot keep that for a restart or other instances")
				return
			}
		}
		reply(w, http.StatusOK, Nothing{})
	}))
}

func beginSession(w http.ResponseWriter, r *http.Request, t token) {
	if r.Header.Get("Authorization") == "" {
		refuse(w, http.StatusUnauthorized, "only the token can begin a session")
		return
	}
	cookie := fmt.Sprintf("%d.%s", time.Now().Add(sessionLife).Unix(), rand.Text())
	setCookie(w, r, cookie, sessionLife)
	reply(w, http.StatusOK, session{ReadOnly: t.readOnly, Key: proof(t.text, cookie)})
}

func (t token) madeSessionOf(r *http.Request) bool {
	cookie := cookieOf(r)
	return !hasExpired(cookie) && sameSecret(r.Header.Get(sessionHeader), proof(t.text, cookie))
}

func cookieOf(r *http.Request) string {
	cookie, err := r.Cookie(cookieName(r))
	if err != nil {
		return ""
	}
	return cookie.Value
}

func hasExpired(cookie string) bool { return time.Now().Unix() >= expiryOf(cookie) }

func expiryOf(cookie string) int64 {
	expiry, _, _ := strings.Cut(cookie, ".")
	seconds, _ := strconv.ParseInt(expiry, 10, 64)
	return seconds
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: value, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:"), // the latter, behind a proxy
	})
}

// cookieName keeps two engines on one host from signing each other out.
func cookieName(r *http.Request) string {
	return fmt.Sprintf("flowbridge-%.4x", sha256.Sum256([]byte(r.Host)))
}
