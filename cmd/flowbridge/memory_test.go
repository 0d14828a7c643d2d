package main

import (
	"testing"
	"time"
)

func TestSlackFollowsTheRateOfGarbage(t *testing.T) {
	const live = 4 << 20
	var slack uint64
	for _, c := range []struct{ perSecond, least, most uint64 }{
		{2 << 30, mostSlack, mostSlack}, {200 << 20, 6 << 20, 26 << 20}, {1 << 20, 0, 0}, {40 << 20, 0, 0},
	} {
		for range 10 {
			slack = nextSlack(slack, time.Duration(live+slack)*time.Second/time.Duration(c.perSecond))
		}
		if slack < c.least || slack > c.most {
			t.Errorf("at %d bytes a second the slack is %d", c.perSecond, slack)
		}
	}
}
