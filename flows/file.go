package flows

import (
	"cmp"
	"slices"
	"strings"

	"flowbridge/schema"
)

// A file is a flow file or a library, with all that it imports.
type file struct {
	path string
	// key is the absolute path.
	key   string
	text  string
	lines []string
	// report covers all but the flows, which are built only if the file is not just imported.
	*report
	building *report
	root     *schema.Value
	settings *fileSettings
	tidied   *schema.Value

	imports []*file
	// reading is true until the imports are read, and cyclic if one led back to such a file.
	reading, cyclic bool
	// complete says that every name is known, and sound that they have no problems either.
	complete, sound bool

	connections map[string]*connection
	templates   map[string]*template
	vars        map[string]*schema.Value
	varData     map[string]any
	unsetVars   map[string]bool
	declared    []*connection

	flows []*builtFlow
	// lastGood is the file's last version that had no problems, until this one proves to have none.
	lastGood *file
}

func (f *file) good() bool { return f.sound && f.building != nil && len(f.building.problems) == 0 }

// visit calls do for what f imports, and then for f, skipping those already visited.
func (f *file) visit(visited map[*file]bool, do func(*file)) {
	if !visited[f] {
		visited[f] = true
		for _, imported := range f.imports {
			imported.visit(visited, do)
		}
		do(f)
	}
}

func (p *pass) newFile(path string) *file {
	f := &file{path: path, key: p.absolute(path), report: p.newReport(), reading: true}
	p.files[f.key] = f
	return f
}

func (p *pass) file(path string) *file {
	key := p.absolute(path)
	if f := p.files[key]; f != nil {
		return f
	}
	f := p.newFile(path)
	old := p.previous[key]
	if old != nil && p.stillHolds(old) {
		// No pass may be kept alive by a file that outlives it.
		if old.pass, p.files[key] = p, old; old.building != nil {
			old.building.pass = p
		}
		return old
	}
	if old != nil && old.good() {
		f.lastGood = old
	} else if old != nil {
		f.lastGood = old.lastGood
	}
	if old != nil && old.sound && p.unchanged(old.inputs[key]) { // only what it depends on has changed
		f.text, f.inputs[key] = old.text, old.inputs[key]
		f.define(old.root)
		return f.finish()
	}
	content, err := f.read(path)
	if err != nil {
		f.problem(schema.Position{File: path}, strings.Replace(err.Error(), path, "it", 1), pathHint(path))
		f.reading = false
		return f
	}
	return p.parse(f, content)
}

// stillHolds tells whether all that a file depended on is as it was.
func (p *pass) stillHolds(old *file) bool {
	for in := range old.allInputs {
		if !p.unchanged(in) {
			return false
		}
	}
	return !old.cyclic && !slices.ContainsFunc(old.imports, func(imported *file) bool {
		now := p.files[imported.key]
		return now != nil && now.reading || p.file(imported.path) != imported
	})
}

func (f *file) allInputs(yield func(*input) bool) {
	for _, r := range []*report{f.report, f.building} {
		if r == nil {
			continue
		}
		for _, in := range r.inputs {
			if !yield(in) {
				return
			}
		}
	}
}

func (p *pass) parse(f *file, content []byte) *file {
	f.text = schema.PlainText(content)
	root, mistakes := schema.Parse(f.path, content)
	f.add(mistakes...)
	switch {
	case root == nil && mistakes == nil:
		f.problem(schema.Position{File: f.path, Line: 1, Column: 1}, "the file is empty", "a flow needs `nodes`")
	case root == nil:
	case root.Kind == schema.List:
		f.problem(root.At, "a flow file is an object, not a list", "put the list under `nodes:`")
	case root.Get("cases") != nil:
		f.problem(root.KeyAt("cases"), "this is a test file, not a flow file", "name its folder, whose *.test.* files only `flowbridge test` reads")
	case root.Get("nodes") == nil && root.Get("flows") == nil && cmp.Or(root.Get("body"), root.Get("headers")) != nil:
		f.problem(schema.Position{File: f.path, Line: 1, Column: 1}, "this is a message, not a flow file", "every .yaml and .json file of a folder is read, so move it, or end its name in .jsonl")
	default:
		f.define(root)
	}
	return f.finish()
}

func (f *file) finish() *file {
	f.reading, f.problems = false, f.finished(f.problems)
	f.sound = f.complete && len(f.problems) == 0 && !slices.ContainsFunc(f.imports, func(imported *file) bool { return !imported.sound })
	return f
}

// define reads all that a file can share with others.
func (f *file) define(root *schema.Value) {
	// Keys such as x-defaults only hold YAML anchors.
	f.root = root.Without(func(name string) bool { return strings.HasPrefix(name, "x-") })
	decoded := f.decoder().Decode("a flow file", f.root, fileSettings{})
	f.settings, f.tidied = decoded.Settings.(*fileSettings), decoded.Value
	f.complete = root.Kind == schema.Object
	for _, name := range itemsOf(f.tidied.Get("import")) {
		f.importFile(name)
	}
	connections, templates, vars := map[string]*connection{}, map[string]*template{}, map[string]*schema.Value{}
	for _, field := range fieldsOf(f.tidied.Get("connections")) {
		c := f.connection(field)
		connections[field.Name], f.declared = c, append(f.declared, c)
	}
	for _, field := range fieldsOf(f.tidied.Get("templates")) {
		templates[field.Name] = f.template(field)
	}
	for _, field := range fieldsOf(f.tidied.Get("vars")) {
		vars[field.Name] = field.Value
	}
	f.connections = merge(f, "connection", connections, func(from *file) map[string]*connection { return from.connections }, func(c *connection) *schema.Value { return c.value })
	f.templates = merge(f, "template", templates, func(from *file) map[string]*template { return from.templates }, func(t *template) *schema.Value { return t.value })
	f.vars = merge(f, "var", vars, func(from *file) map[string]*schema.Value { return from.vars }, func(v *schema.Value) *schema.Value { return v })
	f.convertVars()
}

func itemsOf(v *schema.Value) []*schema.Value {
	if v == nil {
		return nil
	}
	return v.Items
}

func fieldsOf(v *schema.Value) []schema.Field {
	if v == nil {
		return nil
	}
	return v.Fields
}
