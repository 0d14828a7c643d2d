package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"flowbridge/engine"
	"flowbridge/internal/metrics"
)

// storePatience is how long a scrape or a probe waits for the store.
const storePatience = 3 * time.Second

// monitor adds the pages that need no token. They show names, states and counts,
// and never a reason, which may name a host or quote a message.
func (s *Service) monitor(mux *http.ServeMux) {
	mux.Handle("GET /metrics", metrics.Handler(s.snapshot))
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if obstacles := s.obstacles(r.Context(), r.URL.Query()["flow"]); len(obstacles) > 0 {
			http.Error(w, strings.Join(obstacles, "\n"), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
}

func (s *Service) snapshot() metrics.Snapshot {
	ctx, cancel := context.WithTimeout(context.Background(), storePatience)
	defer cancel()
	dead, deadErr := s.reader.DeadCounts(ctx)
	parked, parkedErr := s.reader.ParkedFlows(ctx)
	return metrics.Snapshot{
		Flows: s.engine.Status(), DeadLetters: dead, Parked: parked, StoreUp: errors.Join(deadErr, parkedErr) == nil,
		Problems: len(s.loaded.Load().Problems), RejectedSaves: s.rejectedSaves.Load(),
	}
}

// obstacles lists what keeps the named flows, or else all of them, from being ready.
func (s *Service) obstacles(ctx context.Context, names []string) (found []string) {
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	if _, err := s.reader.Pauses(ctx); err != nil {
		found = append(found, "the store does not answer")
	}
	flows := s.engine.Status()
	for _, flow := range flows {
		if (flow.State == engine.Starting || flow.State == engine.Waiting) && (names == nil || slices.Contains(names, flow.Name)) {
			found = append(found, fmt.Sprintf("flow %q is %s", flow.Name, flow.State))
		}
	}
	for _, name := range names {
		if !slices.ContainsFunc(flows, func(flow engine.FlowStatus) bool { return flow.Name == name }) {
			found = append(found, fmt.Sprintf("there is no flow %q", name))
		}
	}
	return found
}
