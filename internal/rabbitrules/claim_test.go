package rabbitrules

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"flowbridge/nodes"
)

func TestHowLongALockedClaimHoldsASourceBack(t *testing.T) {
	const forEver = time.Hour
	for name, c := range map[string]struct {
		heartbeat        time.Duration
		answers, bounces bool
		wait             time.Duration
	}{
		"its holder is alive":          {10 * time.Second, true, true, forEver},
		"its node is known to be down": {10 * time.Second, false, true, AnswerTime},
		"its node is silent":           {10 * time.Second, false, false, 95 * time.Second},
		"with a long heartbeat":        {time.Minute, false, false, 187 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				claim := Claim{Identity: name, Heartbeat: c.heartbeat, Bounces: func() bool { return c.bounces }}
				claim.Look = func(ctx context.Context) {
					if !c.answers {
						<-ctx.Done()
					}
				}
				for range 2 {
					claim.Declare = func() (bool, error) { return false, nodes.ErrIdentityInUse }
					start := time.Now()
					for time.Since(start) < forEver {
						if _, err := claim.Take(t.Context()); err == nil {
							break
						}
						time.Sleep(time.Second)
					}
					if waited := time.Since(start); waited != c.wait {
						t.Errorf("waited for %s; want %s", waited, c.wait)
					}
					claim.Declare = func() (bool, error) { return true, nil }
					if had, err := claim.Take(t.Context()); !had || err != nil {
						t.Errorf("once it was free, got %v, %v", had, err)
					}
				}
			})
		})
	}
}
