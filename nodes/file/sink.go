package file

import (
	"cmp"
	"context"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"flowbridge/internal/format"
	"flowbridge/nodes"
)

const (
	maxOpenFiles = 64
	// syncsAtOnce lets the file system cover many files with one flush of the disk.
	syncsAtOnce = 32
)

// A sink appends to files.
type sink struct {
	place
	layout format.Layout
	lines  []byte

	mu sync.Mutex
	// files holds those that are open and not in use. It is nil once the sink is closed.
	files map[string]*appender
}

// Send costs one write and one sync for each file, however many messages there are.
func (s *sink) Send(ctx context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	var names []string
	byName := map[string][]*nodes.Delivery{}
	for i := range batch {
		name := batch[i].Address.Name
		if byName[name] == nil {
			names = append(names, name)
		}
		byName[name] = append(byName[name], &batch[i])
	}
	var syncs errgroup.Group
	syncs.SetLimit(syncsAtOnce)
	var err error
	for i := 0; i < len(names) && err == nil && ctx.Err() == nil; i++ {
		err = s.blame(s.append(names[i], byName[names[i]], &syncs), byName[names[i]]...)
	}
	if err := cmp.Or(err, syncs.Wait()); err != nil {
		return nil, nodes.Outage(err)
	}
	return nil, ctx.Err()
}

func (s *sink) append(name string, deliveries []*nodes.Delivery, syncs *errgroup.Group) error {
	file, err := s.take(name)
	if err != nil {
		return err
	}
	err = file.append(s.layout, func(header *format.Header) []byte {
		s.lines = s.lines[:0]
		for _, d := range deliveries {
			s.lines = s.layout.Append(s.lines, header, d)
		}
		return s.lines
	})
	if err != nil {
		file.close()
		return err
	}
	syncs.Go(func() error {
		defer s.keep(name, file)
		if err := file.file.Sync(); err != nil {
			return err
		}
		for _, d := range deliveries {
			format.Written(d)
		}
		return nil
	})
	return nil
}

// take gives the file that has the name now, which after a rotation is a new one.
func (s *sink) take(name string) (*appender, error) {
	s.mu.Lock()
	file, closed := s.files[name], s.files == nil
	delete(s.files, name)
	s.mu.Unlock()
	switch {
	case closed:
		return nil, os.ErrClosed
	case file == nil:
	case file.isInPlace():
		return file, nil
	default:
		file.close()
	}
	path, err := s.resolve(name)
	if err != nil {
		return nil, err
	}
	return openAppender(path)
}

// keep leaves a file open for its next messages, in place of any other if there are too many.
func (s *sink) keep(name string, file *appender) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files == nil {
		file.close()
		return
	}
	for other, idle := range s.files {
		if len(s.files) < maxOpenFiles {
			break
		}
		idle.close()
		delete(s.files, other)
	}
	s.files[name] = file
}

func (s *sink) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range s.files {
		file.close()
	}
	s.files = nil
	return nil
}
