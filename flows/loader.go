package flows

import (
	"os"

	"flowbridge/nodes"
	"flowbridge/schema"
)

// Options say what flow files may use.
type Options struct {
	Kinds nodes.Kinds
	// LookupEnv is os.LookupEnv if nil.
	LookupEnv func(string) (string, bool)
	// AllowUnset lets environment values, `${file:…}` and certificate files be
	// missing. Flows that lack any can be checked and tested, but cannot connect.
	AllowUnset bool
}

// A Loader reads flow files. Any number of goroutines may use one.
type Loader struct {
	options Options
	grammar *grammar
}

// A Result is all that a set of files holds. A file with problems yields no flows.
type Result struct {
	Flows    []*Flow
	Problems []Problem
	// Notes name the sources that cannot redeliver.
	Notes []Problem
	// Unset names what AllowUnset let pass: NAME, or file:PATH.
	Unset []string
	// Connections holds each distinct connection that is declared, used or not.
	Connections []*nodes.Connection
	// Inputs names the files that were read for this result, or looked for.
	Inputs []string
}

// NewLoader returns a loader for flows made of the given kinds of node.
func NewLoader(options Options) *Loader {
	if options.LookupEnv == nil {
		options.LookupEnv = os.LookupEnv
	}
	return &Loader{options, newGrammar(options.Kinds)}
}

// Load reads files, and the flow files in folders.
func (l *Loader) Load(paths ...string) *Result {
	p := l.newPass(paths)
	files := p.load()
	return p.result(files, p.flowsOf(files, nil))
}

// LoadText reads a file that is not on disk. Its imports start at path's folder.
func (l *Loader) LoadText(path string, content []byte) *Result {
	p := l.newPass([]string{path})
	return p.alone(p.parse(p.newFile(path), content))
}

// LoadValue reads a flow that was put together from parts of a file of another kind.
func (l *Loader) LoadValue(path string, content []byte, root *schema.Value) *Result {
	p := l.newPass([]string{path})
	f := p.newFile(path)
	f.text = schema.PlainText(content)
	f.define(root)
	return p.alone(f.finish())
}

func (p *pass) alone(f *file) *Result {
	files := []*file{p.build(f)}
	return p.result(files, p.flowsOf(files, nil))
}

// Explain turns the mistakes in a file of another kind into problems, with their source lines.
func Explain(path string, content []byte, mistakes []schema.Mistake) []Problem {
	f := new(Loader).newPass(nil).newFile(path)
	f.text = schema.PlainText(content)
	f.add(mistakes...)
	return f.finish().problems
}
