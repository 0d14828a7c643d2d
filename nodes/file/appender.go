package file

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"flowbridge/internal/disk"
	"flowbridge/internal/format"
)

var errUnfit = errors.New("cannot add rows to")

// turns keep a sink from taking another's write in progress for a torn line.
var turns [64]sync.Mutex

func turnOf(path string) *sync.Mutex {
	return &turns[crc32.ChecksumIEEE([]byte(filepath.Base(path)))%uint32(len(turns))]
}

type appender struct {
	file *os.File
	info fs.FileInfo
	turn *sync.Mutex
}

func openAppender(path string) (*appender, error) {
	if err := disk.MakeFolder(filepath.Dir(path)); err != nil {
		return nil, err
	}
	if !disk.Exists(path) {
		defer disk.SyncFolder(filepath.Dir(path))
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, disk.FileMode)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file, and cannot be synced; use `sink: stdout` or `sink: discard`", path)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &appender{file, info, turnOf(path)}, nil
}

func (a *appender) isInPlace() bool {
	info, err := os.Stat(a.file.Name())
	return err == nil && os.SameFile(info, a.info)
}

// append lays lines out during its turn, since they depend on the header that the file has then.
func (a *appender) append(layout format.Layout, layOut func(*format.Header) []byte) error {
	a.turn.Lock()
	defer a.turn.Unlock()
	header, err := layout.HeaderOf(a.file)
	if err != nil {
		return fmt.Errorf("%w %s: %w", errUnfit, a.file.Name(), err)
	}
	if err = a.endTornLine(layout, header); err == nil {
		_, err = a.file.Write(layOut(&header))
	}
	return err
}

func (a *appender) close() { _ = a.file.Close() } // all that was confirmed is synced already

// endTornLine leaves what a crash or a full disk cut short on a line of its own.
// It is not removed, since it may be somebody else's last line.
func (a *appender) endTornLine(layout format.Layout, header format.Header) error {
	info, err := a.file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	var last [1]byte
	if _, err = a.file.ReadAt(last[:], info.Size()-1); err == nil && last[0] != '\n' {
		_, err = a.file.WriteString(layout.Ending(io.NewSectionReader(a.file, 0, info.Size()), header))
	}
	return err
}
