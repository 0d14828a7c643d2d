package main

import "runtime"

// paceCollector lasts until its result is called. A busy bridge keeps so little that the collector would run
// hundreds of times a second. These pages count as live but are never touched, so they cost only the garbage they allow.
func paceCollector() (stop func()) {
	ballast := make([]byte, 8<<20)
	return func() { runtime.KeepAlive(ballast) }
}
