package admin

import (
	"context"
	"os"
	"strings"
	"testing"

	"flowbridge/internal/deadletters"
	"flowbridge/internal/job"
	"flowbridge/internal/testbroker"
)

// killedDuringReplay gives an engine that starts on what a kill would have left, after one of three letters got through.
func killedDuringReplay(t *testing.T, delivery string) *rig {
	flow := "delivery: " + delivery + mended
	r := withDeadLetters(t, 3)
	r.save(strings.Replace(flow, "  - id: out", "  - throttle: 1/h\n  - id: out", 1))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { _ = ReplayDead.Do(ctx, r.client, replayAll, func(job.Progress) {}) }()
	r.await("one is through", func(f Flow) bool { return f.Nodes[len(f.Nodes)-1].Out == 1 && f.InFlight == 2 })
	image := t.TempDir()
	testbroker.Must(t, os.CopyFS(image, os.DirFS(r.data)))
	return newRigIn(t, image, flow)
}

func TestARestartFinishesAReplayUnderExactlyOnce(t *testing.T) {
	t.Parallel()
	r := killedDuringReplay(t, "exactly-once")
	r.await("the rest is through", func(f Flow) bool { return f.Nodes[len(f.Nodes)-1].Out == 2 && f.InFlight == 0 && f.DeadLetters == 0 })
	r.hasEachOnce("out", 3)
	r.hasEachOnce("copies", 3)
}

func TestLettersInDoubtAreReplayedOnlyByNameUnderAtMostOnce(t *testing.T) {
	t.Parallel()
	r := killedDuringReplay(t, "at-most-once")
	if counts := finish(r, ReplayDead, replayAll); counts.Succeeded != 0 || counts.Failed != 2 {
		t.Errorf("replaying all counted %+v", counts)
	}
	list, err := ListDead.Do(t.Context(), r.client, DeadListRequest{})
	testbroker.Must(t, err)
	finish(r, ReplayDead, ReplayRequest{Choice: deadletters.Choice{Cause: list.Groups[0].Cause}})
	r.hasEachOnce("out", 3)
}

func TestALetterThatFailsAgainKeepsItsIDAndMessageAtEveryLevel(t *testing.T) {
	for _, delivery := range []string{"at-most-once", "at-least-once", "exactly-once"} {
		r := withDeadLetters(t, 1)
		r.save("delivery: " + delivery + broken)
		edit := deadletters.Edit{Set: map[string]string{"body.qty": `"edited"`}}
		counts := finish(r, ReplayDead, ReplayRequest{Choice: replayAll.Choice, Edit: edit})
		letter, err := ShowDead.Do(t.Context(), r.client, LetterRequest{1})
		parked, _ := r.service.reader.ParkedFlows(t.Context())
		if err != nil || counts.Failed != 1 || len(parked) > 0 || letter.Attempts != 2 || strings.Contains(letter.Cause+string(letter.Message), "edited") || strings.Contains(letter.Cause, "replay") {
			t.Errorf("%s: %v, %+v, %v parked, %+v", delivery, err, counts, parked, letter)
		}
	}
}
