package flowtest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"flowbridge/flows"
)

var testName = regexp.MustCompile(`(?i)\.test\.(ya?ml|json)$`)

// find lists the test files that paths stand for: those in and below a folder,
// a test file itself, or a flow file's own.
func find(paths []string) (found []string, _ error) {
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
			var neighbours []os.DirEntry
			neighbours, err = os.ReadDir(filepath.Dir(path))
			for _, neighbour := range neighbours {
				if name := neighbour.Name(); testName.MatchString(name) && stem(name) == stem(path) {
					found = append(found, filepath.Join(filepath.Dir(path), name))
				}
			}
		}
		if err != nil {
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

func flowFileOf(test string) string {
	files := flows.FilesIn(filepath.Dir(test))
	if i := slices.IndexFunc(files, func(file string) bool { return stem(file) == stem(test) }); i >= 0 {
		return files[i]
	}
	return filepath.Dir(test)
}
