package admin

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"flowbridge/internal/store"
)

const (
	signOutsNote = "console sign-outs"
	// signOutsPatience is short, since the console is needed most when the store is down.
	signOutsPatience = 500 * time.Millisecond
)

// signOuts are the cookies of the sessions that were ended before they expired.
// The store keeps them for a restart, and for the instances that share it.
type signOuts struct {
	store     *store.Store
	startedAt time.Time

	mu      sync.Mutex
	cookies map[string]bool
	readAt  time.Time
	// known says that the store has answered at least once.
	known bool
}

func newSignOuts(in *store.Store) *signOuts {
	return &signOuts{store: in, startedAt: time.Now(), cookies: map[string]bool{}}
}

// has goes by what it last read if the store does not answer. If it never has, any session from before the start may have ended.
func (o *signOuts) has(ctx context.Context, cookie string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.readAt) > time.Second {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), signOutsPatience)
		defer cancel()
		_ = o.read(ctx)
	}
	return o.cookies[cookie] || !o.known && expiryOf(cookie) < o.startedAt.Add(sessionLife).Unix()
}

func (o *signOuts) add(ctx context.Context, cookie string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storePatience)
	defer cancel()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cookies[cookie] = true
	return o.store.ChangeNote(ctx, signOutsNote, func(note []byte) []byte {
		o.learn(note)
		maps.DeleteFunc(o.cookies, func(cookie string, _ bool) bool { return hasExpired(cookie) })
		return []byte(strings.Join(slices.Collect(maps.Keys(o.cookies)), " "))
	})
}

func (o *signOuts) read(ctx context.Context) error {
	note, err := o.store.Note(ctx, signOutsNote)
	if o.readAt = time.Now(); err != nil {
		return err
	}
	o.known = true
	o.learn(note)
	return nil
}

func (o *signOuts) learn(note []byte) {
	for cookie := range strings.FieldsSeq(string(note)) {
		o.cookies[cookie] = true
	}
}
