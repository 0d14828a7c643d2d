package flows

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"flowbridge/schema"
)

// An input is a file that a flow's meaning depends on, as it was when it was read.
type input struct {
	// path is absolute.
	path string
	// info is nil if the file was not there.
	info fs.FileInfo
	// target is the path with its symlinks followed. The watcher finds it.
	target string
}

// read gives a file's content, and notes it as an input even if it is missing.
func (r *report) read(path string) ([]byte, error) {
	info, _ := os.Stat(path) // reading says what is wrong
	in := &input{path: r.pass.absolute(path), info: info}
	r.inputs[in.path], r.pass.fresh[in.path] = in, in
	content, err := schema.ReadFile(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return content, nil
}

func (in *input) changed() bool {
	now, err := os.Stat(in.path)
	if err != nil || in.info == nil {
		return err == nil || in.info != nil
	}
	return !os.SameFile(now, in.info) || now.Size() != in.info.Size() || now.Mode() != in.info.Mode() || !now.ModTime().Equal(in.info.ModTime())
}

// unchanged also asks the watcher, since two quick writes may share a size and a time.
func (p *pass) unchanged(in *input) bool { return !p.touched[in.target] && !in.changed() }

func (p *pass) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(p.workingFolder, path)
}

// isFlowFile tells whether a folder's file is read.
func isFlowFile(name string) bool {
	name = strings.ToLower(name)
	extension := filepath.Ext(name)
	return (extension == ".yaml" || extension == ".yml" || extension == ".json") &&
		!strings.HasPrefix(name, ".") && !strings.Contains(name, ".test.") && !strings.HasSuffix(name, ".schema.json")
}

// FilesIn lists a folder's flow files. Any other path stands for itself.
func FilesIn(path string) (files []string) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return []string{path}
	}
	for _, entry := range entries {
		file := filepath.Join(path, entry.Name())
		if isFlowFile(entry.Name()) && (entry.Type().IsRegular() || linksToFile(file)) {
			files = append(files, file)
		}
	}
	return files
}

// linksToFile is true of a dangling link too, so that it is reported.
func linksToFile(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.Mode().IsRegular()
}

// pathHint suggests a neighbour of a file that is missing.
func pathHint(path string) string {
	entries, _ := os.ReadDir(filepath.Dir(path)) // with no folder there is no hint
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if closest := schema.Closest(filepath.Base(path), names); closest != "" && closest != filepath.Base(path) {
		return "did you mean `" + closest + "`?"
	}
	return ""
}
