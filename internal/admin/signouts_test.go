package admin

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"flowbridge/internal/testbroker"
)

func TestSigningOutEndsACopyOfTheSession(t *testing.T) {
	r := newRig(t, broken)
	other := newSignOuts(r.service.store) // as another instance would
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

func TestAServerThatStartsWithoutItsStoreTakesOnlyNewSessions(t *testing.T) {
	r := newRig(t, broken)
	testbroker.Must(t, r.service.reader.Close())
	r.restart(ServerOptions{})
	earlier := fmt.Sprintf("%d.x", time.Now().Add(sessionLife-time.Hour).Unix())
	if fresh, _ := r.signIn(r.client.token); r.server.signOuts.has(t.Context(), fresh.Value) || !r.server.signOuts.has(t.Context(), earlier) {
		t.Error("it cannot know whether the earlier session was ended, and must let the operator in")
	}
}

func TestInstancesThatSignOutTogetherKeepEachOthers(t *testing.T) {
	shared := newRig(t, broken).service.store
	var cookies []string
	var instances sync.WaitGroup
	for n := range 16 {
		cookie := fmt.Sprintf("%d.%d", time.Now().Add(time.Hour).Unix(), n)
		cookies = append(cookies, cookie)
		instances.Go(func() {
			instance := newSignOuts(shared)
			testbroker.Eventually(t, "the sign-out to be kept", func() bool { return instance.add(t.Context(), cookie) == nil })
		})
	}
	instances.Wait()
	restarted := newSignOuts(shared)
	testbroker.Must(t, restarted.read(t.Context()))
	for _, cookie := range cookies {
		if !restarted.cookies[cookie] {
			t.Errorf("the session %s is still valid", cookie)
		}
	}
}
