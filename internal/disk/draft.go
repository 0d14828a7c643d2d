package disk

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Write makes or replaces a file, so that a reader sees all of it or none.
func Write(path string, content io.Reader) error {
	draft, err := NewDraft(path, content)
	if err != nil {
		return err
	}
	defer draft.Discard()
	if err = draft.Sync(); err == nil {
		err = draft.Publish()
	}
	SyncFolder(filepath.Dir(path))
	return err
}

// A Draft is Write in stages, for those who have many files to sync at once. It lies
// beside its path, under a hidden name.
type Draft struct {
	file      *os.File
	path      string
	published bool
}

// NewDraft writes the content. The caller must Discard the draft in the end.
func NewDraft(path string, content io.Reader) (*Draft, error) {
	file, err := os.OpenFile(filepath.Join(filepath.Dir(path), "."+rand.Text()+".tmp"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, FileMode)
	if err != nil {
		return nil, err
	}
	d := &Draft{file: file, path: path}
	if _, err = io.Copy(file, content); err != nil {
		d.Discard()
		return nil, err
	}
	return d, nil
}

// Sync comes before Publish.
func (d *Draft) Sync() error { return errors.Join(d.file.Sync(), d.file.Close()) }

// Publish gives the draft its name, which is safe once the folder has been synced.
func (d *Draft) Publish() error {
	err := os.Rename(d.file.Name(), d.path)
	d.published = err == nil
	return err
}

// Discard removes the draft, unless it was published.
func (d *Draft) Discard() {
	if !d.published {
		_ = d.file.Close()
		_ = os.Remove(d.file.Name())
	}
}
