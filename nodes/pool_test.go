package nodes

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
)

type roomFor struct{ links int }

func (r *roomFor) Capacity() int { return r.links }

func dialRoomForThree(context.Context) (*roomFor, error) { return &roomFor{3}, nil }

// crowded returns a pool whose next links share.
func crowded(t *testing.T, to *Connection) *Pool[*roomFor] {
	pool := new(Pool[*roomFor])
	for range OwnConnections {
		if seat, _ := pool.Join(t.Context(), to, false, dialRoomForThree); seat.Shared {
			t.Fatal("one of the first links shares")
		}
	}
	return pool
}

func TestLaterLinksShare(t *testing.T) {
	to := &Connection{Fingerprint: "a"}
	pool := crowded(t, to)
	join := func(to *Connection, alone bool) Seat[*roomFor] {
		seat, _ := pool.Join(t.Context(), to, alone, dialRoomForThree)
		return seat
	}
	first, alone, elsewhere := join(to, false), join(to, true), join(&Connection{Fingerprint: "b"}, false)
	second, third, fourth := join(&Connection{Fingerprint: "a"}, false), join(to, false), join(to, false)
	if !first.Shared || second.Conn != first.Conn || third.Conn != first.Conn || fourth.Conn == first.Conn {
		t.Error("a connection for three does not carry just the first three")
	}
	if alone.Shared || elsewhere.Shared || !alone.Leave() {
		t.Error("a link shares that is to be alone, or that leads elsewhere")
	}
	if fourth.Conn.links = 0; join(to, false).Conn == fourth.Conn {
		t.Error("a link joined a broken connection")
	}
	if first.Leave() || second.Leave() || !third.Leave() || join(to, false).Conn == first.Conn {
		t.Error("a connection does not end with its last link")
	}
}

func TestLinksShareAFailureButNotACancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to, down := new(Connection), errors.New("down")
		pool, answer, dials := crowded(t, to), make(chan error), 0
		dial := func(ctx context.Context) (*roomFor, error) {
			dials++
			select {
			case err := <-answer:
				return nil, err
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		var links sync.WaitGroup
		join := func(ctx context.Context, want error) {
			links.Go(func() {
				if _, err := pool.Join(ctx, to, false, dial); !errors.Is(err, want) {
					t.Errorf("got %v, want %v", err, want)
				}
			})
			synctest.Wait()
		}
		impatient, giveUp := context.WithCancel(t.Context())
		join(impatient, context.Canceled)
		for range 10 {
			join(t.Context(), down)
		}
		giveUp()
		synctest.Wait()
		answer <- down
		if links.Wait(); dials != 2 {
			t.Errorf("it dialled %d times", dials)
		}
	})
}
