package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

var wellFormedInstance = regexp.MustCompile(`^[A-Z2-7]{8}$`)

// instanceName is kept in the data folder, which outlasts host names and which only one process has at a time.
func instanceName(data string) (string, error) {
	file := filepath.Join(data, "instance")
	if kept, _ := os.ReadFile(file); wellFormedInstance.Match(kept) {
		return string(kept), nil
	}
	name := rand.Text()[:8]
	if err := os.WriteFile(file, []byte(name), 0o600); err != nil {
		return "", fmt.Errorf("cannot name this instance: %w", err)
	}
	return name, nil
}

// markRunning leaves a file in the data folder until unmark is called, and tells whether the last run left its own.
func markRunning(data string) (crashed bool, unmark func()) {
	file := filepath.Join(data, "running")
	_, err := os.Stat(file)
	// Where the file cannot be made, as on a full disk, any start may follow a crash.
	crashed = os.WriteFile(file, nil, 0o600) != nil || !errors.Is(err, fs.ErrNotExist)
	return crashed, func() { _ = os.Remove(file) }
}
