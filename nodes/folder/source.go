package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"flowbridge/internal/disk"
	"flowbridge/internal/format"
	"flowbridge/internal/message"
	"flowbridge/nodes"
)

// progress is how far one file has been acknowledged. One is enough, since
// acknowledgements come in order, and the files before it have been moved.
type progress struct {
	Name     string    `json:"name"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	Failed   bool      `json:"failed"`
	format.Position
}

// A drop is a file that has been taken.
type drop struct {
	info fs.FileInfo
	progress
	// open counts its messages that have not ended, and the reading while that lasts.
	open int
}

type receipt struct {
	*drop
	end format.Position
}

type source struct {
	*folder
	log    *slog.Logger
	feed   *format.Feed
	closer nodes.Closer

	// mu guards the drops too.
	mu    sync.Mutex
	saved progress
	taken map[string]*drop
	// moved says that a file has left the folder since that was synced.
	moved bool
}

func (s *source) Receive(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	return s.feed.Receive(ctx, s.closer, batch)
}

func (s *source) Close() error {
	defer s.feed.Stop()
	return s.closer.Close()
}

func (s *source) read(ctx context.Context, emit format.Emit) (err error) {
	var seen map[string]sighting
	for begun := s.saved.Name; err == nil; {
		if seen, err = s.look(seen); err != nil {
			break
		}
		for _, info := range s.settled(seen, begun) {
			if err := s.take(ctx, info, emit); err != nil {
				return nodes.Outage(err)
			}
		}
		err = disk.Poll(ctx)
	}
	return nodes.Outage(err)
}

// take reads a file, unless it is under way already or has changed since it was seen.
func (s *source) take(ctx context.Context, info fs.FileInfo, emit format.Emit) error {
	name := info.Name()
	s.mu.Lock()
	underWay, saved := s.taken[name] != nil, s.saved
	s.mu.Unlock()
	path := filepath.Join(s.path, name)
	if underWay || !isStill(path, info) || s.isFlowFile(path) || disk.OpenForWriting(path) {
		return ctx.Err()
	}
	d := &drop{info: info, progress: progress{Name: name, Size: info.Size(), Modified: info.ModTime()}, open: 1}
	err := s.readFile(ctx, d, saved, func(batch []nodes.Received) error {
		s.mu.Lock()
		s.taken[name], d.open = d, d.open+len(batch)
		d.Failed = d.Failed || slices.ContainsFunc(batch, func(r nodes.Received) bool { return r.Err != nil })
		s.mu.Unlock()
		return emit(batch)
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.open--; d.open > 0 {
		return nil
	}
	defer s.syncMoves()
	return s.finish(ctx, d)
}

func (s *source) readFile(ctx context.Context, d *drop, saved progress, emit format.Emit) error {
	file, err := os.Open(filepath.Join(s.path, d.Name))
	if errors.Is(err, fs.ErrPermission) { // one such file must not hold up the others
		m := &message.Message{Headers: message.Headers{Destination: d.Name}}
		return emit([]nodes.Received{{Message: m, Receipt: receipt{drop: d}, Err: nodes.BadMessage(err)}})
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !os.SameFile(opened, d.info) {
		return fmt.Errorf("%q was replaced just as it was opened", d.Name)
	}
	// A file of the same name and content may be dropped again, and then has a new date.
	if saved.Name == d.Name && (saved.Modified.Equal(d.Modified) || saved.Size < d.Size) {
		same, err := s.layout.Holds(format.Input{Reader: disk.FromStart(ctx, file), From: saved.Position})
		if err != nil {
			return err
		} else if same && saved.Line > 0 {
			d.Position, d.Failed = saved.Position, saved.Failed
		}
	}
	return s.layout.Read(format.Input{
		Reader: disk.FromStart(ctx, file), Name: d.Name, From: d.Position,
		Receipt: func(end format.Position) any { return receipt{d, end} },
	}, emit)
}

func (s *source) Ack(ctx context.Context, acks []nodes.Ack) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.syncMoves()
	var err error
	for i := 0; i < len(acks) && err == nil; i++ {
		r := acks[i].Receipt.(receipt)
		r.Position, r.Failed = r.end, r.Failed || acks[i].Failure != nil
		if r.open--; r.open == 0 {
			err = s.finish(ctx, r.drop)
		} else if i == len(acks)-1 {
			err = s.save(ctx, r.progress)
		}
	}
	if err != nil {
		return nodes.Outage(err)
	}
	return nil
}

// finish moves a file whose messages have all ended. One that has changed, or
// cannot be moved, stays to be taken again from where it was left.
func (s *source) finish(ctx context.Context, d *drop) error {
	delete(s.taken, d.Name)
	path, to := filepath.Join(s.path, d.Name), s.done
	if d.Failed {
		to = s.failed
	}
	if disk.Exists(path) {
		if !isStill(path, d.info) {
			s.log.Warn("a file changed after it was taken; write it under a .tmp name and rename it, or raise `settle`", "file", path)
			return s.save(ctx, d.progress)
		}
		s.moved = true
		target, err := s.move(path, to)
		if err != nil {
			return errors.Join(err, s.save(ctx, d.progress))
		}
		s.log.Debug("moved a file", "file", path, "to", target)
	}
	if s.saved.Name != d.Name {
		return nil
	}
	return s.save(ctx, progress{})
}

// save outlasts a Close, since a stale place could be taken for that of the next file of the name.
func (s *source) save(ctx context.Context, p progress) error {
	s.syncMoves() // the place says that the files before it are gone
	s.saved = p
	return s.bookmark.Save(context.WithoutCancel(ctx), p)
}

func (s *source) syncMoves() {
	if s.moved {
		disk.SyncFolder(s.path)
	}
	s.moved = false
}

func isStill(path string, was fs.FileInfo) bool {
	info, err := os.Lstat(path)
	return err == nil && unchanged(info, was) && os.SameFile(info, was)
}
