package flowtest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var testName = regexp.MustCompile(`(?i)\.test\.(ya?ml|json)$`)

// find lists the test files that paths stand for: those in and below a folder,
// a test file itself, or a flow file's own.
func find(paths []string) (found []string, _ error) {
	tests := newNamesakes(testsIn)
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case err != nil:
		case info.IsDir():
			err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
				hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
				if err == nil && hidden && entry.IsDir() {
					return fs.SkipDir
				}
				if err == nil && !hidden && !entry.IsDir() && testName.MatchString(name) {
					found = append(found, filepath.Join(path, name))
				}
				return err
			})
		case testName.MatchString(path):
			found = append(found, filepath.Clean(path))
		default:
			found = append(found, tests.beside(path)...)
		}
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, fmt.Errorf("cannot read %s: %w", failure.Path, failure.Err)
		} else if err != nil {
			return nil, err
		}
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// stem is the NAME of NAME.yaml and of NAME.test.yaml.
func stem(path string) string {
	name := testName.ReplaceAllString(filepath.Base(path), ".yaml")
	return strings.TrimSuffix(name, filepath.Ext(name))
}

func testsIn(folder string) (tests []string) {
	entries, _ := os.ReadDir(folder) // a run with no test says so
	for _, entry := range entries {
		if testName.MatchString(entry.Name()) {
			tests = append(tests, filepath.Join(folder, entry.Name()))
		}
	}
	return tests
}

// namesakes pairs flow files with their tests, and lists each folder only once.
type namesakes struct {
	list    func(folder string) []string
	folders map[string]map[string][]string
}

func newNamesakes(list func(folder string) []string) namesakes {
	return namesakes{list, map[string]map[string][]string{}}
}

// beside gives the listed files that have a file's folder and stem.
func (n namesakes) beside(path string) []string {
	folder := filepath.Dir(path)
	if n.folders[folder] == nil {
		n.folders[folder] = map[string][]string{}
		for _, file := range n.list(folder) {
			n.folders[folder][stem(file)] = append(n.folders[folder][stem(file)], file)
		}
	}
	return n.folders[folder][stem(path)]
}

func (s *session) flowFileOf(test string) string {
	if files := s.flowFiles.beside(test); files != nil {
		return files[0]
	}
	return filepath.Dir(test)
}
