package folder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"flowbridge/internal/disk"
)

// maxName leaves room for a time and a number in the 255 bytes that file systems allow.
const maxName = 220

// prepare makes a folder that files are moved to.
func (f *folder) prepare(to string) error {
	if err := disk.MakeFolder(to); err != nil {
		return err
	}
	from, _ := os.Stat(f.path)
	if target, err := os.Stat(to); err != nil || !os.SameFile(from, target) {
		return err
	}
	return fmt.Errorf("%s is the folder itself, so files that are moved there would be read again", to)
}

// move gives the file's new path. The caller syncs the folder.
func (f *folder) move(path, to string) (string, error) {
	if err := f.prepare(to); err != nil {
		return "", err
	}
	target := freePath(to, filepath.Base(path))
	if f.isFlowFile(target) {
		return "", fmt.Errorf("%s would be read as a flow file; move files to another folder", target)
	}
	err := os.Rename(path, target)
	if errors.Is(err, syscall.EXDEV) {
		err = moveByCopy(path, target)
	}
	return target, err
}

// freePath puts the time, and then a number, into a name that is taken.
func freePath(folder, name string) string {
	path, extension := filepath.Join(folder, name), filepath.Ext(name)
	stem := strings.TrimSuffix(name, extension)
	if len(name) > maxName {
		stem, extension = strings.ToValidUTF8(name[:maxName], ""), ""
	}
	stem += time.Now().UTC().Format(".20060102T150405Z")
	for count, number := 2, ""; ; count++ {
		if _, err := os.Lstat(path); err != nil {
			return path
		}
		path, number = filepath.Join(folder, stem+number+extension), fmt.Sprint("-", count)
	}
}

func moveByCopy(path, target string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	if err := errors.Join(disk.Write(target, file), file.Close()); err != nil {
		return err
	}
	if err = os.Remove(path); err != nil {
		_ = os.Remove(target) // or each retry would leave another copy
	}
	return err
}
