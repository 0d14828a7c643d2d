package flows

import (
	"bytes"
	"fmt"
	"maps"
	"strings"

	"flowbridge/schema"
)

// convertVars takes over what imports have converted, so that a large table is converted once.
func (f *file) convertVars() {
	f.varData, f.unsetVars = make(map[string]any, len(f.vars)), make(map[string]bool, len(f.vars))
	for _, imported := range f.imports {
		maps.Copy(f.varData, imported.varData)
		maps.Copy(f.unsetVars, imported.unsetVars)
	}
	for _, field := range fieldsOf(f.tidied.Get("vars")) {
		f.varData[field.Name], f.unsetVars[field.Name] = field.Value.Data(), field.Value.Unknown()
	}
}

func (f *file) importFile(name *schema.Value) {
	if name.Kind != schema.String || name.Unknown() {
		f.complete = false
		return
	}
	if other := f.pass.files[f.pass.absolute(name.Text)]; other != nil && other.reading {
		f.problem(name.At, fmt.Sprintf("importing %s leads back to this file", name.Text), "move what both need into a file of its own")
		f.cyclic, f.complete = true, false
		return
	}
	imported := f.pass.file(name.Text)
	f.complete = f.complete && imported.complete
	if unread := imported.problems; len(unread) == 1 && unread[0].Line == 0 {
		f.problem(name.At, strings.Replace(unread[0].Message, "read it", "import "+name.Text, 1), unread[0].Hint)
		maps.Copy(f.inputs, imported.inputs)
		return
	}
	f.imports = append(f.imports, imported)
	f.learnSecrets(imported.report)
}

// merge adds to a file's own definitions those that it imports and does not replace.
func merge[T comparable](f *file, kind string, own map[string]T, of func(*file) map[string]T, value func(T) *schema.Value) map[string]T {
	var all map[string]T
	for _, imported := range f.imports {
		if len(all) == 0 {
			all = of(imported)
			continue
		}
		all = maps.Clone(all)
		for name, definition := range of(imported) {
			_, replaced := own[name]
			if other, taken := all[name]; taken && !replaced && other != definition && !bytes.Equal(value(other).AppendJSON(nil), value(definition).AppendJSON(nil)) {
				f.problem(f.root.KeyAt("import"), fmt.Sprintf("two imports define the %s `%s`: %s and %s", kind, name, value(other).At, value(definition).At), "rename one, or define it in this file")
			}
			all[name] = definition
		}
	}
	if len(own) == 0 {
		return all
	}
	both := make(map[string]T, len(all)+len(own))
	maps.Copy(both, all)
	maps.Copy(both, own)
	return both
}
