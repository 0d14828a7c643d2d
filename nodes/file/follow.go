package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sync/errgroup"

	"flowbridge/internal/disk"
	"flowbridge/internal/format"
	"flowbridge/nodes"
)

const (
	// maxRotations is how many files are held open for a flow that is behind.
	maxRotations = 64
	// overlap is how much of what was last read must still be in place.
	overlap = 4 << 10
)

var errTruncated = errors.New("the file was truncated")

// follow reads each file that comes to have the name.
func (r *reader) follow(ctx context.Context, emit format.Emit) error {
	files := make(chan *os.File, maxRotations)
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		defer close(files)
		return r.watch(ctx, files)
	})
	tasks.Go(func() error {
		resuming := true
		for file := range files {
			err := r.followOne(ctx, file, resuming, func() bool { return len(files) > 0 }, emit)
			if _ = file.Close(); err != nil {
				return err
			}
			r.at, resuming = format.Position{}, false
		}
		return nil
	})
	err := tasks.Wait()
	for file := range files {
		_ = file.Close()
	}
	return nodes.Outage(err)
}

// watch opens each new file at a path, so that none is missed however far behind
// the reading is. It waits for a first byte, since until then the writer may
// still be using the old file.
func (r *reader) watch(ctx context.Context, files chan<- *os.File) error {
	// waiting is a new file for which there is no room yet.
	var latest, waiting fs.FileInfo
	for {
		info, err := statRegular(r.path)
		if err == nil && (latest == nil || info.Size() > 0 && !os.SameFile(info, latest)) {
			if waiting != nil && !os.SameFile(info, waiting) {
				r.link.Notice("the flow is too many rotations behind, so a file was passed over, and its lines are missing")
			}
			if waiting = info; len(files) < cap(files) {
				var file *os.File
				if file, err = os.Open(r.path); err == nil {
					latest, err = file.Stat()
					files <- file
					waiting = nil
				}
			}
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := disk.Poll(ctx); err != nil {
			return err
		}
	}
}

func (r *reader) followOne(ctx context.Context, file *os.File, resuming bool, replaced func() bool, emit format.Emit) (err error) {
	inPlace := true
	if resuming {
		inPlace, err = r.leftOffIn(ctx, file)
	}
	for err == nil {
		if !inPlace {
			if err := r.finishRotated(ctx, file, emit); err != nil {
				return err
			}
			r.at = format.Position{}
		}
		if err = r.layout.Read(r.input(&tail{ctx: ctx, file: file, replaced: replaced}), emit); !errors.Is(err, errTruncated) {
			break
		}
		inPlace, err = false, nil
	}
	return err
}

// A tail waits at the end of its file, until another has replaced that.
type tail struct {
	ctx      context.Context
	file     *os.File
	replaced func() bool
	offset   int64
	// last is what lies just before the offset. The size alone would miss a
	// file that is truncated and grows back between two looks.
	last []byte
}

func (t *tail) Read(p []byte) (int, error) {
	for t.ctx.Err() == nil {
		final := t.replaced()
		n, err := t.file.ReadAt(p, t.offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		if err := t.checkLast(); err != nil {
			return 0, err
		}
		if n > 0 {
			t.offset, t.last = t.offset+int64(n), append(t.last, p[max(n-overlap, 0):n]...)
			t.last = t.last[max(len(t.last)-overlap, 0):]
			return n, nil
		}
		if final {
			return 0, io.EOF
		}
		_ = disk.Poll(t.ctx)
	}
	return 0, t.ctx.Err()
}

func (t *tail) checkLast() error {
	now := make([]byte, len(t.last))
	_, err := t.file.ReadAt(now, t.offset-int64(len(now)))
	if errors.Is(err, io.EOF) || err == nil && !bytes.Equal(now, t.last) {
		return errTruncated
	}
	return err
}
