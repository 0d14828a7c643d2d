package main

import (
	"regexp"
	"slices"
	"testing"

	"flowbridge/internal/admin"
)

func TestEveryRouteIsTimed(t *testing.T) {
	calls := slices.Concat(deadCalls, deleteCalls, queueCalls, flowCalls)
	for _, route := range admin.Routes {
		if route.Path == admin.TapFlow.Path { // it has no end, so only its command is timed
			continue
		}
		path := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route.Path, `\w+`)
		asks := regexp.MustCompile("^" + route.Method + " " + path + `($|[ ?])`)
		if !slices.ContainsFunc(calls, func(c call) bool { return asks.MatchString(c.request) }) {
			t.Errorf("no call in calls.go times %s %s", route.Method, route.Path)
		}
	}
}
