package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "flowbridge/internal/seeded"
)

func TestCausesThatShareAGroup(t *testing.T) {
	for want, causes := range map[string][]string{
		"order … has quantity …":       {"order 12 has quantity -1.5", "order A-77 has quantity 1e+09"},
		"message … expired at …":       {"message 3f2a9c1e-aaaa-bbbb-cccc-abcdefabcdef expired at 2030-01-15T09:30:00Z", "message abcdefab-0000-4000-8000-abcdefabcdef expired at 5"},
		"can't read …: it isn't JSON":  {`can't read "a \" b": it isn't JSON`, `can't read 'x': it isn't JSON`},
		"a very long value follows: …": {`a very long value follows: "` + strings.Repeat("é ", 5000) + `"`},
	} {
		for _, cause := range causes {
			equal(t, patternOf(cause), want)
		}
	}
}

func TestGroupsAreBounded(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s := open(t, location, 0)
		var letters []*DeadLetter
		for i := range maxGroups + 20 {
			letters = append(letters, letter("a", "map", strings.Repeat("x", i+1), ""))
		}
		check(s.Commit(t.Context(), Changes{Dead: letters}))
		groups := must(s.DeadGroups(t.Context(), Filter{}))
		equal(t, len(groups), maxGroups+1)
		last := letters[len(letters)-1]
		equal(t, groups[0], Group{Flow: "a", Node: "map", Cause: OtherCauses, Count: 20, Example: last.Cause, Latest: last.Time})
		equal(t, len(pageThrough(t, s, Filter{Cause: OtherCauses}, Page{})), 20)
	})
}

func pageThrough(t *testing.T, s *Store, filter Filter, page Page) (ids []int64) {
	for {
		rows, next, err := s.deadRows(t.Context(), filter, page, false)
		check(err)
		for _, row := range rows {
			ids = append(ids, row.letter.ID)
		}
		if page.After = next; next == 0 {
			return ids
		}
	}
}

func TestDeadLettersAgreeWithAModel(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		ctx, s := t.Context(), open(t, location, 0)
		rapid.Check(t, func(r *rapid.T) {
			pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(r, "pick") }
			draw := func() *DeadLetter {
				return letter(pick("a", "b"), pick("map", "sink"), pick("bad 1", "bad 2", "late"), "")
			}
			check(errorOf(s.DeleteDeadLetters(ctx, pageThrough(t, s, Filter{}, Page{}))))
			model := make([]*DeadLetter, rapid.IntRange(2, 20).Draw(r, "letters"))
			for i := range model {
				model[i] = draw()
			}
			check(s.Commit(ctx, Changes{Dead: model}))
			replayed, replaced := model[0].ID, draw()
			replaced.ID, model[1] = model[1].ID, replaced
			check(s.Commit(ctx, Changes{Replayed: []int64{replayed, replayed}, Dead: model[1:2]}))
			check(s.Commit(ctx, Changes{Dead: model[:1]})) // a late update must not bring it back
			if _, err := s.DeadLetter(ctx, replayed); !errors.Is(err, ErrNotFound) {
				r.Fatalf("a replayed letter gave %v", err)
			}

			filter := Filter{Flow: pick("", "a"), Node: pick("", "map"), Cause: pick("", "bad …", "bad 7", "late")}
			var want, scanned []int64
			counts := map[string]int{}
			for _, l := range model[1:] {
				counts[l.Flow]++
				if strings.HasPrefix(l.Flow, filter.Flow) && strings.HasPrefix(l.Node, filter.Node) && (filter.Cause == "" || l.Cause[0] == filter.Cause[0]) {
					want = append(want, l.ID)
				}
			}
			for l, err := range s.ScanDeadLetters(ctx, filter, Page{}) {
				scanned = append(scanned, must(l, err).ID)
			}
			grouped := 0
			for _, g := range must(s.DeadGroups(ctx, filter)) {
				grouped += g.Count
			}
			backwards := pageThrough(t, s, filter, Page{Limit: 2, NewestFirst: true})
			slices.Reverse(backwards)
			equal(t, []any{scanned, backwards, pageThrough(t, s, filter, Page{Limit: 3}), grouped, must(s.DeadCounts(ctx))},
				[]any{want, want, want, len(want), counts})
		})
	})
}

func errorOf(_ int, err error) error { return err }

func TestAScanIgnoresWhatItsLoopAdds(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		ctx, s := t.Context(), open(t, location, 0)
		add := func(count int) {
			letters := make([]*DeadLetter, count)
			for i := range letters {
				letters[i] = letter("a", "map", "no", strings.Repeat("x", maxPageBytes/2))
			}
			check(s.Commit(ctx, Changes{Dead: letters}))
		}
		add(7)
		page, next, err := s.deadRows(ctx, Filter{}, Page{}, false)
		equal(t, []any{len(page), next, err}, []any{2, int64(2), nil})
		seen := 0
		for _, err := range s.ScanDeadLetters(ctx, Filter{}, Page{}) {
			check(err)
			if seen++; seen == 1 {
				add(1)
			}
		}
		equal(t, seen, 7)
	})
}

func BenchmarkAMillionDeadLetters(b *testing.B) {
	const total = 1_000_000
	body := `{"id":12345,"symbol":"ACME","qty":100,"note":"` + strings.Repeat("x", 200) + `"}`
	for b.Loop() {
		ctx, s := b.Context(), open(b, b.TempDir(), 0)
		measure := func(unit string, work func()) {
			start := time.Now()
			work()
			b.ReportMetric(time.Since(start).Seconds()*1000, unit+"-ms")
		}
		measure("write", func() {
			for n := 0; n < total; n += 500 {
				letters := make([]*DeadLetter, 500)
				for i := range letters {
					letters[i] = letter("orders", "map", fmt.Sprintf("order %d: body.%c is not a number", n+i, 'a'+i%20), body)
				}
				check(s.Commit(ctx, Changes{Dead: letters}))
			}
		})
		measure("page", func() {
			_, _, err := s.deadRows(ctx, Filter{Flow: "orders"}, Page{NewestFirst: true}, false)
			check(err)
		})
		measure("groups", func() { equal(b, len(must(s.DeadGroups(ctx, Filter{}))), 20) })
		for unit, filter := range map[string]Filter{"scan": {}, "flow-scan": {Flow: "orders"}} {
			measure(unit, func() {
				seen := 0
				for _, err := range s.ScanDeadLetters(ctx, filter, Page{}) {
					check(err)
					seen++
				}
				equal(b, seen, total)
			})
		}
	}
}
