package admin

import (
	"net/http"
	"testing"

	"flowbridge/internal/testbroker"
)

func TestSigningOutEndsACopyOfTheSession(t *testing.T) {
	r := newRig(t, broken)
	other, err := readSignOuts(r.service.store) // as another instance would
	testbroker.Must(t, err)
	ended, endedKey := r.signIn(r.client.token)
	kept, keptKey := r.signIn(r.client.token)
	expect := func(method string, cookie *http.Cookie, key string, want int) {
		t.Helper()
		name := cookieName(&http.Request{Host: "localhost"})
		if status, _, _ := r.askWith(method, Prefix+"/session", "", "Host", "localhost", "Cookie", name+"="+cookie.Value, sessionHeader, key); status != want {
			t.Errorf("%s gave %d, want %d", method, status, want)
		}
	}
	expect(http.MethodDelete, ended, endedKey, http.StatusOK)
	for range 2 {
		expect(get, ended, endedKey, http.StatusUnauthorized)
		expect(get, kept, keptKey, http.StatusOK)
		r.restart(ServerOptions{})
	}
	testbroker.Eventually(t, "the other instance to know", func() bool { return other.has(t.Context(), ended.Value) })
}
