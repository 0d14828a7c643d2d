package admin

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"flowbridge/engine"
	"flowbridge/internal/deadletters"
	"flowbridge/internal/job"
	"flowbridge/internal/message"
	"flowbridge/internal/store"
	"flowbridge/internal/testbroker"
)

var replayAll = ReplayRequest{Choice: deadletters.Choice{All: true}}

func TestTenThousandFailAndAreReplayedOnceTheFlowIsMended(t *testing.T) {
	const count = 10000
	r := withDeadLetters(t, count)

	ends := map[string]int{}
	testbroker.Must(t, PreviewDead.Do(t.Context(), r.client, PreviewRequest{ReplayRequest: replayAll}, func(found Found[Preview]) {
		if found.Item != nil {
			for _, v := range found.Item.Visits {
				ends[v.Node+" "+string(v.Result)]++
			}
		}
	}))
	if ends["out delivered"] != count || ends["copy already-delivered"] != count || ends["convert failed"] != 0 {
		t.Errorf("the dry run showed %v", ends)
	}
	r.hasEachOnce("out", 0)

	if counts := finish(r, ReplayDead, replayAll); counts.Succeeded != count || counts.Failed != 0 {
		t.Errorf("the replay counted %+v", counts)
	}
	r.hasEachOnce("out", count)
	r.hasEachOnce("copies", count)
	r.await("none is left", func(f Flow) bool { return f.DeadLetters == 0 })
}

func TestReplaysThatOverlapDeliverEachLetterOnce(t *testing.T) {
	const count = 2000
	r := withDeadLetters(t, count)
	var replayed atomic.Int64
	var requests sync.WaitGroup
	for range 4 {
		requests.Go(func() { replayed.Add(int64(finish(r, ReplayDead, replayAll).Succeeded)) })
	}
	requests.Wait()
	if replayed.Load() != count {
		t.Errorf("%d were replayed", replayed.Load())
	}
	r.hasEachOnce("out", count)
}

func TestALetterStaysClaimedWhileItsFlowHasItThoughItsClientHasGone(t *testing.T) {
	r := withDeadLetters(t, 1)
	refusing := testbroker.NewProxy(t, "")
	refusing.Refuse()
	r.save(fmt.Sprintf("connections: {down: 'amqp://%s'}", refusing.Addr()) + strings.Replace(mended, "local, queue: out", "down, queue: out", 1))

	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	_ = ReplayDead.Do(ctx, r.client, replayAll, func(p job.Progress) {
		if strings.Contains(p.Waiting, "down queue out") {
			leave()
		}
	})
	if counts := finish(r, ReplayDead, replayAll); counts.Failed != 1 {
		t.Errorf("a second replay counted %+v", counts)
	}
	if counts := finish(r, DeleteDead, replayAll.Choice); counts.Failed != 1 {
		t.Errorf("a delete counted %+v", counts)
	}
	r.save(mended)
	r.await("it is delivered", func(f Flow) bool { return f.DeadLetters == 0 && f.State == engine.Running })
	r.hasEachOnce("out", 1)
}

func TestAReplayKeepsToItsRate(t *testing.T) {
	r, request := withDeadLetters(t, 6), replayAll
	request.Rate = 20
	start := time.Now()
	if finish(r, ReplayDead, request); time.Since(start) < 240*time.Millisecond {
		t.Errorf("six took %s", time.Since(start))
	}
}

func TestPagesOfASearchJoinUpWithOrWithoutAnEngine(t *testing.T) {
	r := withDeadLetters(t, 2500)
	folder, err := ReadFolder(r.data)
	testbroker.Must(t, err)
	defer folder.Close()
	for _, client := range []*Client{r.client, folder} {
		var got []string
		request := DeadListRequest{Flow: "orders", Where: "properties.n % 500 == 0", PageRequest: PageRequest{Limit: 2}}
		for more := true; more; more = request.After != 0 {
			page, err := ListDead.Do(t.Context(), client, request)
			testbroker.Must(t, err)
			for _, letter := range page.Letters {
				got = append(got, strings.Trim(letter.Preview, `{"qty:}`))
			}
			request.After = page.Next
		}
		if fmt.Sprint(got) != "[2000 1500 1000 500 0]" {
			t.Errorf("got %v", got)
		}
	}
}

func BenchmarkAMillionDeadLetters(b *testing.B) {
	r := newRig(b, broken)
	for batch := range 100 {
		var changes store.Changes
		for i := range 10000 {
			n := batch*10000 + i
			m := &message.Message{BodyType: message.Text, Body: fmt.Appendf(nil, `{"n":%d,"pad":"%0180d"}`, n, 0)}
			m.Headers.MessageID, m.Properties = fmt.Sprint("id-", n), message.Properties{{Name: "region", Value: "emea"}}
			changes.Dead = append(changes.Dead, &store.DeadLetter{Held: store.Held{Flow: "orders", Message: m}, Node: "convert", Cause: "no", Time: time.Now()})
		}
		testbroker.Must(b, r.service.store.Commit(b.Context(), changes))
	}
	for name, request := range map[string]DeadListRequest{"first page": {}, "first page of a flow": {Flow: "orders"}, "search": {Where: "body.n == 0"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if page, err := ListDead.Do(b.Context(), r.client, request); err != nil || len(page.Letters) == 0 {
					b.Fatal(page, err)
				}
			}
		})
	}
}
