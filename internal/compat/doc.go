// Package compat holds what past releases accepted and wrote, and tests that today's
// binary still takes it. Each folder in testdata is a release, and never changes after it.
//
// To add one, copy the newest folder, extend it with what is new, and record its store:
//
//	go test ./internal/compat -run Record -release VERSION
package compat
