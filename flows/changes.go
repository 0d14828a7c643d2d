package flows

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
)

// changes notices that something which flows depend on may have changed. It
// watches folders, never files, since most ways of saving replace the file.
type changes struct {
	events *fsnotify.Watcher
	// names holds each input, and each folder and symlink on the way to one.
	names map[string]bool
	// roots are the folders in which a new file is a new flow.
	roots   map[string]bool
	touched map[string]bool
	// inputs and listed are what the last pass read, and found at each of its paths.
	inputs map[*input]bool
	listed map[string][]string
}

func newChanges() (*changes, error) {
	events, err := fsnotify.NewWatcher()
	return &changes{events: events, touched: map[string]bool{}}, err
}

// close does not wait, since Linux takes some 15 ms to let go of a watch.
func (c *changes) close() { go func() { _ = c.events.Close() }() }

// any tells whether another pass could find something new. It costs far less than one.
func (c *changes) any() bool {
	if len(c.touched) > 0 {
		return true
	}
	for path, files := range c.listed {
		if !slices.Equal(FilesIn(path), files) {
			return true
		}
	}
	for in := range c.inputs {
		if in.changed() {
			return true
		}
	}
	return false
}

// follow watches all that a pass read, and tells whether it was watched already.
func (c *changes) follow(p *pass) (already bool) {
	c.names, c.roots, c.inputs, c.listed = map[string]bool{}, map[string]bool{}, map[*input]bool{}, p.listed
	folders, targets := map[string]bool{}, map[string]string{}
	var resolve func(path string) string
	resolve = func(path string) string {
		if folder := filepath.Dir(path); targets[path] == "" {
			if targets[path] = path; folder != path {
				name := filepath.Join(resolve(folder), filepath.Base(path))
				c.names[name], targets[path] = true, name
				if link, err := os.Readlink(name); err == nil {
					if folders[filepath.Dir(name)] = true; !filepath.IsAbs(link) {
						link = filepath.Join(filepath.Dir(name), link)
					}
					targets[path] = resolve(filepath.Clean(link))
				}
			}
		}
		return targets[path]
	}
	for _, path := range p.paths {
		root := resolve(p.absolute(path))
		if folders[filepath.Dir(root)] = true; p.files[p.absolute(path)] == nil {
			folders[root], c.roots[root] = true, true
		}
	}
	for _, f := range p.files {
		for in := range f.allInputs {
			in.target, c.inputs[in] = resolve(in.path), true
			folders[filepath.Dir(in.target)] = true
		}
	}

	watched := map[string]bool{}
	for _, folder := range c.events.WatchList() {
		if watched[folder] = true; !folders[folder] {
			_ = c.events.Remove(folder) // it may be gone already
		}
	}
	already = true
	for folder := range folders {
		// Adding again follows a folder that was replaced. One that cannot be watched is polled.
		if c.events.Add(folder) == nil && !watched[folder] {
			already = false
		}
	}
	return already
}

// wait returns once events have come and settled, or patience has run out. It
// returns false if the context ended.
func (c *changes) wait(ctx context.Context, patience time.Duration) bool {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	var latest time.Time
	for {
		select {
		case <-ctx.Done():
			return false
		case <-timer.C:
			return true
		case <-c.events.Errors: //nolint:errcheck // whichever it is, events were lost, so look at everything
			timer.Reset(settleTime)
		case event := <-c.events.Events:
			name := filepath.Clean(event.Name)
			if !c.names[name] && (!c.roots[filepath.Dir(name)] || !isFlowFile(filepath.Base(name))) {
				continue
			}
			if c.touched[name] = true; latest.IsZero() {
				latest = time.Now().Add(8 * settleTime)
			}
			timer.Reset(min(settleTime, time.Until(latest)))
		}
	}
}
