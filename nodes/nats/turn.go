package nats

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"flowbridge/nodes"
)

// timerSlack allows for the server's timers being late.
const timerSlack = 250 * time.Millisecond

// awaitTurn keeps the order after a broken connection. The server may go on filling
// that one's pull request, and sends its messages again only after their ack wait.
func (p *puller) awaitTurn(consumer jetstream.Consumer) {
	outwait := func(wait time.Duration) { _, _ = nodes.During(p.life, p.life, time.After(wait+timerSlack)) }
	info := consumer.CachedInfo()
	if info.NumWaiting > 0 {
		outwait(pullLife)
		err := p.ask(p.life, func(ctx context.Context) (err error) {
			info, err = consumer.Info(ctx)
			return err
		})
		if err != nil {
			p.life.Lose(nodes.Outage(fmt.Errorf("the consumer %s is out of reach: %w", p.config.Name, err)))
			return
		}
	}
	if p.leftOver, p.undelivered = info.NumAckPending, int(info.NumPending); p.leftOver > 0 {
		outwait(p.config.AckWait)
	}
	close(p.turn)
}

func (p *puller) Waiting(ctx context.Context) (int, error) {
	if _, err := nodes.During(ctx, p.life, p.turn); err != nil {
		return 0, err
	}
	return p.leftOver + p.undelivered, nil
}
