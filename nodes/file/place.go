package file

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"flowbridge/internal/expression"
	"flowbridge/nodes"
)

// guard keeps a computed value within one step of a path.
func guard(value string) (string, error) {
	if strings.Trim(value, ". ") == "" {
		return "", fmt.Errorf("%q may not be put in a path, since it could lead to another folder", value)
	}
	if runtime.GOOS == "windows" {
		return expression.Forbid(`/\:*?"<>|`)(value)
	}
	return expression.Forbid(`/\`)(value)
}

// A place is where a sink's paths start, and which of them it must leave alone.
type place struct {
	folder   string
	watched  func(path string) bool
	computed bool
}

func (p place) resolve(name string) (string, error) {
	if _, base := filepath.Split(name); base == "" {
		return "", nodes.BadMessage(fmt.Errorf("the path %q names no file", name))
	}
	path := name
	if !filepath.IsAbs(name) {
		path = filepath.Join(p.folder, name)
	}
	if p.watched(path) {
		return "", nodes.BadMessage(fmt.Errorf("messages may not be written to %s, since it would be read as a flow file", name))
	}
	return path, nil
}

// blame fails the deliveries whose own path can never be written. It returns any other error.
func (p place) blame(err error, deliveries ...*nodes.Delivery) error {
	if err == nil || !p.computed || !isPathsFault(err) {
		return err
	}
	for _, d := range deliveries {
		if d.Verdict == nodes.InDoubt {
			d.Fail(nodes.BadMessage(err))
		}
	}
	return nil
}

// isPathsFault tells a path that can never be written from a disk that is in trouble.
func isPathsFault(err error) bool {
	for _, code := range []syscall.Errno{syscall.ENAMETOOLONG, syscall.EISDIR, syscall.ENOTDIR, syscall.EILSEQ} {
		if errors.Is(err, code) {
			return true
		}
	}
	return errors.Is(err, errUnfit) || nodes.KindOf(err) == nodes.KindBadMessage
}
