package flows

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"flowbridge/schema"
)

// A pass is one reading of a set of paths, in which each file is parsed once.
type pass struct {
	*Loader
	paths         []string
	workingFolder string
	// files are by absolute path. Those of the previous pass are kept if unchanged.
	files, previous map[string]*file
	// listed holds the files found at each of the paths.
	listed map[string][]string
	// touched holds the files that the watcher saw change.
	touched map[string]bool
	// fresh holds the inputs that this pass has read.
	fresh map[string]*input
	// These four spare each flow from working out the same things.
	rules       map[string]*schema.Rule
	digests     map[*schema.Value]string
	compared    map[[2]*schema.Value]bool
	secretNames map[string]bool
	// clashes are the problems that lie between files.
	clashes *report
}

func (l *Loader) newPass(paths []string) *pass {
	p := &pass{
		Loader: l, paths: paths, files: map[string]*file{}, listed: map[string][]string{}, fresh: map[string]*input{},
		rules: map[string]*schema.Rule{}, digests: map[*schema.Value]string{}, compared: map[[2]*schema.Value]bool{}, secretNames: map[string]bool{},
	}
	p.workingFolder, _ = os.Getwd() // without one, relative paths cannot be read either
	p.clashes = p.newReport()
	return p
}

func (p *pass) load() (files []*file) {
	built := map[*file]bool{}
	for _, path := range p.paths {
		p.listed[path] = FilesIn(path)
		for _, name := range p.listed[path] {
			if f := p.file(name); !built[f] {
				built[f], files = true, append(files, p.build(f))
			}
		}
	}
	return files
}

// watches tells whether a file at path would be read as a flow file.
func (p *pass) watches(path string) bool {
	path = followLinks(p.absolute(path))
	return p.files[path] != nil || slices.ContainsFunc(p.paths, func(root string) bool {
		root = followLinks(p.absolute(root))
		return root == path || root == filepath.Dir(path) && isFlowFile(filepath.Base(path))
	})
}

// followLinks resolves as much of an absolute path as exists.
func followLinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if folder := filepath.Dir(path); folder != path {
		return filepath.Join(followLinks(folder), filepath.Base(path))
	}
	return path
}

func (p *pass) lines(path string) []string {
	if path == builtinPath {
		return strings.Split(builtinText, "\n")
	}
	f := p.files[p.absolute(path)]
	if f == nil {
		return nil
	}
	if f.lines == nil {
		f.lines = strings.Split(f.text, "\n")
	}
	return f.lines
}

// flowsOf gives the flows of each file that is good, and takes no name that
// another file has. The owner of a name, by absolute path, has first claim to it.
func (p *pass) flowsOf(files []*file, owners map[string]string) map[*file][]*Flow {
	taken, good := map[string]*file{}, map[*file][]*Flow{}
	for _, f := range files {
		for _, built := range f.flows {
			if owners[built.Name] == f.key {
				taken[built.Name] = f
			}
		}
	}
	for _, f := range files {
		flows, clashed := []*Flow{}, false
		for _, built := range f.flows {
			if other := cmp.Or(taken[built.Name], f); other != f {
				p.clashes.problem(built.at, fmt.Sprintf("there is already a flow named `%s`, in %s", built.Name, other.path), "give one of them another `name`")
				clashed = true
			} else if !built.partial {
				taken[built.Name], flows = f, append(flows, built.Flow)
			}
		}
		if !clashed && f.good() {
			good[f] = flows
		}
	}
	return good
}

func (p *pass) result(files []*file, flows map[*file][]*Flow) *Result {
	result := &Result{}
	unset, places, connections := map[string]bool{}, map[string]int{}, map[string]bool{}
	gather := func(r *report) {
		for _, name := range r.unset {
			unset[name] = true
		}
		for _, problem := range r.problems {
			if i, repeated := places[problem.String()]; !repeated {
				places[problem.String()], result.Problems = len(result.Problems), append(result.Problems, problem)
			} else if result.Problems[i].Uses == nil {
				result.Problems[i] = problem // a use says more than the template's own file
			}
		}
	}
	visited := map[*file]bool{}
	for _, root := range files {
		root.visit(visited, func(f *file) {
			gather(f.report)
			for _, c := range f.declared {
				if c.usable && !connections[c.Fingerprint] {
					connections[c.Fingerprint], result.Connections = true, append(result.Connections, c.Connection)
				}
			}
		})
		gather(root.building)
		result.Flows = append(result.Flows, flows[root]...)
		for _, built := range root.flows {
			if flows[root] != nil {
				result.Notes = append(result.Notes, built.notes...)
			}
		}
	}
	result.Problems = append(result.Problems, p.clashes.finished(p.clashes.problems)...)
	slices.SortStableFunc(result.Problems, byPlace)
	result.Unset, result.Inputs = slices.Sorted(maps.Keys(unset)), slices.Collect(maps.Keys(p.fresh))
	return result
}
