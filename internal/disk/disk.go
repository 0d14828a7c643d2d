// Package disk holds what it takes to share files with other programs, and to keep them through a power cut.
package disk

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// FileMode lets the group read.
const FileMode = 0o640

// MakeFolder makes a folder, and any above it that are missing.
func MakeFolder(path string) error {
	var missing []string
	for above := path; above != filepath.Dir(above) && !Exists(above); above = filepath.Dir(above) {
		missing = append(missing, above)
	}
	err := os.MkdirAll(path, 0o750)
	for _, made := range missing {
		SyncFolder(filepath.Dir(made))
	}
	return err
}

// Exists also holds where that cannot be known.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// SyncFolder makes a new name survive a power cut, on the systems that need and allow it.
func SyncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}

// FromStart reads a file from its first byte, until the context ends.
func FromStart(ctx context.Context, file *os.File) io.Reader { return &reader{ctx: ctx, file: file} }

type reader struct {
	ctx    context.Context
	file   *os.File
	offset int64
}

func (r *reader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.file.ReadAt(p, r.offset)
	if r.offset += int64(n); n > 0 {
		return n, nil
	}
	return 0, err
}

// Poll waits a moment before the next look. Files are polled because network and
// container file systems send no events.
func Poll(ctx context.Context) error {
	select {
	case <-time.After(100 * time.Millisecond):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
