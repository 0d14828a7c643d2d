package file

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"flowbridge/internal/disk"
	"flowbridge/internal/format"
)

// maxRotated is how many of the newest files of a like name are searched for a position.
const maxRotated = 16

// finishRotated reads the rest of a file that was renamed while it was not open, or copied
// before it was truncated, and then the files that came between it and the current one.
func (r *reader) finishRotated(ctx context.Context, current *os.File, emit format.Emit) error {
	if r.at.Line == 0 {
		return nil
	}
	rotated := r.rotated()
	for i, info := range rotated[:min(len(rotated), maxRotated)] {
		if found, err := r.finishIfLeftOffIn(ctx, info, emit); found && err == nil {
			if slices.ContainsFunc(rotated[i+1:], func(older fs.FileInfo) bool {
				return older.ModTime().Equal(info.ModTime()) && r.series(older) == r.series(info)
			}) {
				r.link.Notice("a rotated file has the same time as the one that was being read, and its name says that it is older; if not, its lines are missing")
			}
			return r.readBetween(ctx, info, rotated[:i], current, emit)
		} else if found || ctx.Err() != nil {
			return err
		}
	}
	r.link.Notice("the file started afresh and no copy of the old one was found, so any lines not yet read from that are missing")
	return nil
}

// readBetween reads those of the newer files that are named like the old one. Any other may be another program's.
func (r *reader) readBetween(ctx context.Context, old fs.FileInfo, newer []fs.FileInfo, current *os.File, emit format.Emit) error {
	last, err := current.Stat()
	for _, info := range slices.Backward(newer) {
		if err != nil || os.SameFile(info, last) {
			break
		}
		if r.series(info) == r.series(old) {
			r.at = format.Position{}
			_, err = r.finishIfLeftOffIn(ctx, info, emit)
		}
	}
	return err
}

func (r *reader) finishIfLeftOffIn(ctx context.Context, info fs.FileInfo, emit format.Emit) (found bool, err error) {
	file, err := openRegular(filepath.Join(filepath.Dir(r.path), info.Name()))
	if err != nil {
		return false, err
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !os.SameFile(opened, info) {
		return true, fmt.Errorf("%s was rotated again just as it was to be read", info.Name())
	}
	if found, err = r.leftOffIn(ctx, file); !found {
		return false, err
	}
	return true, r.layout.Read(r.input(disk.FromStart(ctx, file)), emit)
}

// rotated lists the files whose names start as app.log.1 and app-2.log do for app.log, newest first.
func (r *reader) rotated() (found []fs.FileInfo) {
	entries, _ := os.ReadDir(filepath.Dir(r.path)) // a folder that cannot be listed offers none
	for _, entry := range entries {
		if entry.Name() != filepath.Base(r.path) && entry.Type().IsRegular() && strings.HasPrefix(entry.Name(), r.stem()) {
			if info, err := entry.Info(); err == nil {
				found = append(found, info)
			}
		}
	}
	slices.SortFunc(found, newestFirst)
	return found
}

// newestFirst goes by names where times are too coarse to tell: app.log.1 is newer than
// app.log.2, and of any other two, the one with the higher number or date is.
func newestFirst(a, b fs.FileInfo) int {
	x, y := a.Name(), b.Name()
	return cmp.Or(b.ModTime().Compare(a.ModTime()), generation(x)-generation(y), len(y)-len(x), strings.Compare(y, x))
}

// generation is 2 for app.log.2, and 0 for a name that ends in no such count.
func generation(name string) int {
	count, err := strconv.ParseUint(strings.TrimPrefix(filepath.Ext(name), "."), 10, 10) // more bits would take in dates
	if err != nil {
		return 0
	}
	return int(count)
}

func (r *reader) stem() string {
	return strings.TrimSuffix(filepath.Base(r.path), filepath.Ext(r.path))
}

var digits = regexp.MustCompile(`\d+`)

// series is the same for names that differ only in a number or a date after the stem.
func (r *reader) series(info fs.FileInfo) string {
	return digits.ReplaceAllString(strings.TrimPrefix(info.Name(), r.stem()), "0")
}
