package rabbitrules

import (
	"context"
	"crypto/rand"
	"testing"
	"testing/synctest"
	"time"

	"flowbridge/nodes"
)

const forEver = time.Hour

func waitFor(works func() error) time.Duration {
	start := time.Now()
	for time.Since(start) < forEver && works() != nil {
		time.Sleep(time.Second)
	}
	return time.Since(start)
}

func TestHowLongALockedClaimHoldsASourceBack(t *testing.T) {
	for name, c := range map[string]struct {
		heartbeat        time.Duration
		answers, bounces bool
		wait             time.Duration
	}{
		"its holder is alive":   {10 * time.Second, true, true, forEver},
		"its node has crashed":  {10 * time.Second, false, true, AnswerTime},
		"its node is silent":    {10 * time.Second, false, false, 95 * time.Second},
		"with a long heartbeat": {time.Minute, false, false, 187 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				locked := map[string]bool{}
				claim := Claim{Identity: rand.Text(), Heartbeat: c.heartbeat, Bounces: func(string) bool { return c.bounces }}
				claim.Declare = func(queue string) (bool, error) {
					if locked[queue] {
						return false, nodes.ErrIdentityInUse
					}
					locked[queue] = true
					return true, nil
				}
				claim.Look = func(ctx context.Context, _ string) {
					if !c.answers {
						<-ctx.Done()
					}
				}
				// Each connection is held back by the one before it, also after a claim was abandoned.
				for i, want := range []time.Duration{0, c.wait, c.wait} {
					waited := waitFor(func() error {
						_, err := claim.Take(t.Context())
						return err
					})
					if waited != want {
						t.Errorf("connection %d waited for %s; want %s", i+1, waited, want)
					}
				}
			})
		})
	}
}

func TestASourceWithNoClaimWaitsLongerForACluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for servers, want := range map[int]time.Duration{1: 31 * time.Second, 3: missedWithin} {
			Stranded(t.Name(), &nodes.Connection{Servers: make([]nodes.Server, servers)}, 10*time.Second)
			if waited := waitFor(func() error { return CheckNotStranded(t.Name(), func() (int, error) { return 1, nil }) }); waited != want {
				t.Errorf("with %d servers it waited for %s; want %s", servers, waited, want)
			}
		}
	})
}
