package nodetest

import (
	"context"
	"errors"
	"slices"
	"time"

	"flowbridge/internal/message"
	"flowbridge/nodes"
)

func (c trial) sourceOrder() {
	source, sent := c.source(), Numbered(300)
	if source.Plan.Name == "" {
		c.t.Error("the plan has no name")
	}
	c.put(sent...)
	got := source.Consume(len(sent))
	SameBodies(c.t, got, sent)
	ids := map[string]bool{"": true}
	for _, m := range got {
		if id := m.Headers.MessageID; source.Plan.UniqueIDs && ids[id] {
			c.t.Fatalf("the plan promises unique ids, but %q has the id %q", m.Body, id)
		}
		ids[m.Headers.MessageID] = true
	}
}

func (c trial) sourceBodies() {
	source, sent := c.source(), c.bodies()
	c.put(sent...)
	SameBodies(c.t, source.Consume(len(sent)), sent)
}

// cancelReceive also shows that a lone message waits for no batch to fill, and
// that Ack may overlap a Receive that is waiting.
func (c trial) cancelReceive() {
	source, sent := c.source(), Numbered(2)
	source.Idle()
	c.put(sent[0])
	first, err := source.Next(Within(c.t, Patience), batchSize)
	must(c.t, "receiving after a cancelled Receive", err)

	ctx, cancel := context.WithCancel(c.t.Context())
	ended := receiveAside(ctx, source)
	source.Finish(first)
	cancel()
	if err := Await(c.t, "the cancelled Receive", ended); !errors.Is(err, context.Canceled) {
		c.t.Fatalf("Receive gave %v, and not its context's error", err)
	}
	c.put(sent[1])
	SameBodies(c.t, append(Messages(c.t, first), source.Consume(1)...), sent)
}

// receiveAside starts a Receive, and gives it time to block.
func receiveAside(ctx context.Context, source *Source) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := source.Next(ctx, 1)
		ended <- err
	}()
	<-Within(source.t, glance/6).Done()
	return ended
}

func (c trial) closeDuringReceive() {
	source := c.source()
	if !c.canPut() {
		source.Take(1) // it makes its own, and must be set to make the next much later
	}
	ended := receiveAside(c.t.Context(), source)
	source.Stop()
	if Await(c.t, "Close to end Receive", ended) == nil {
		c.t.Error("Receive gave a message that nobody sent")
	}
}

// holding opens a source that has received ten messages and acknowledged none.
func (c trial) holding() (*Source, []nodes.Received) {
	source := c.source()
	if !source.Plan.Redelivers {
		c.t.Skip("the source does not redeliver")
	}
	c.put(Numbered(10)...)
	return source, source.Take(10)
}

// comeAgain closes a source, and checks that the next gets the messages and no others.
func (c trial) comeAgain(source *Source, want []nodes.Received) []*message.Message {
	c.t.Helper()
	source.Stop()
	source = c.source()
	defer source.Stop()
	again := byBody(source.Consume(len(want)))
	SameBodies(c.t, again, Messages(c.t, want))
	last := Text("the last")
	c.put(last)
	SameBodies(c.t, source.Consume(1), []*message.Message{last})
	return again
}

func (c trial) redelivery() {
	source, held := c.holding()
	for i, m := range c.comeAgain(source, held) {
		if before := held[i].Message.Headers.MessageID; source.Plan.UniqueIDs && m.Headers.MessageID != before {
			c.t.Errorf("the id %q came again as %q", before, m.Headers.MessageID)
		}
	}
	// Close alone must have sent off the acknowledgements of all those.
	c.comeAgain(c.source(), nil)
}

// synced skips a case about partial acknowledgement for a source that has none.
func (c trial) synced(source *Source) {
	if syncer, ok := source.Source.(nodes.Syncer); ok {
		err := syncer.Sync(Within(c.t, Patience))
		if errors.Is(err, nodes.ErrSyncLater) {
			c.t.Skip(err)
		}
		must(c.t, "syncing", err)
	}
}

func (c trial) prefixAcks() {
	source, held := c.holding()
	source.Finish(held[:1])
	source.Finish(held[1:4])
	c.synced(source)
	c.comeAgain(source, held[4:])
}

func (c trial) acksOutOfOrder() {
	source, held := c.holding()
	if source.Plan.AcksInOrder {
		c.t.Skip("the source takes acknowledgements only in order")
	}
	source.ack([]nodes.Received{held[1], held[3], held[8]}, false)
	source.Finish([]nodes.Received{held[0], held[2], held[4]}) // a prefix with holes that are already acknowledged
	c.synced(source)
	c.comeAgain(source, slices.Concat(held[5:8], held[9:]))
}

func windowOf(count int) func(*nodes.Link) { return func(link *nodes.Link) { link.Window = count } }

func (c trial) window() {
	source, sent := c.source(windowOf(5)), Numbered(20)
	c.put(sent...)
	held := source.Take(5)
	source.Idle()
	source.Finish(held)
	got := Messages(c.t, held)
	for len(got) < len(sent) {
		got = append(got, source.Consume(1)...)
	}
	SameBodies(c.t, got, sent)
}

func (c trial) competingSources() {
	plan, sent := c.PlanSource(c.t, c.fill(c.Source)), Numbered(10)
	first, second := OpenSource(c.t, plan, windowOf(5)), OpenSource(c.t, plan, windowOf(5))
	c.put(sent...)
	held := first.Take(5)
	got := second.Consume(5)
	SameBodies(c.t, byBody(slices.Concat(Messages(c.t, held), got)), sent)
	first.Stop()
	SameBodies(c.t, byBody(second.Consume(5)), byBody(Messages(c.t, held)))
}

func (c trial) sourceCut() {
	source, held := c.holding()
	c.Cut(c.t)
	_ = Await(c.t, "Link.Lost", source.Lost)
	ctx := Within(c.t, Patience)
	if _, err := source.Next(ctx, 1); err == nil || ctx.Err() != nil {
		c.t.Fatalf("Receive on a broken connection gave %v", err)
	}
	c.comeAgain(source, held)
}

func (c trial) strandedSource() {
	identity := "flowbridge.source." + c.name
	as := func(identity string) func(*nodes.Link) { return func(l *nodes.Link) { l.Identity = identity } }
	sent, first := Numbered(10), c.source(as(identity))
	c.put(sent[:5]...)
	first.Take(5)
	c.source(as(identity + ".other")).Stop() // another instance may share the queue
	c.Strand(c.t)
	first.Stop()
	c.put(sent[5:]...)

	link, _ := NewLink()
	link.Identity = identity
	ctx := Within(c.t, Patience)
	second, err := first.Plan.Open(ctx, link)
	if !errors.Is(err, nodes.ErrIdentityInUse) || nodes.KindOf(err) != nodes.KindOutage {
		c.t.Fatalf("opening beside the stranded connection gave %v, want an outage that is ErrIdentityInUse", err)
	}
	for c.Cut(c.t); errors.Is(err, nodes.ErrIdentityInUse); second, err = first.Plan.Open(ctx, link) {
		time.Sleep(glance / 10)
	}
	must(c.t, "opening once the stranded connection is gone", err)
	defer second.Close()
	SameBodies(c.t, (&Source{second, opened{t: c.t}, first.Plan}).Consume(len(sent)), sent)
}
