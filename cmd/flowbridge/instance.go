package main

import (
	"crypto/rand"
	"fmt"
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
