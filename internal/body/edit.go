package body

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// An Edit removes paths from a body, and then sets fields.
type Edit struct {
	Remove []Path
	Set    []Field
}

// A Field is set to one of the values that come with the edit or, if Nested, is
// an object in which further Fields are set.
type Field struct {
	Name string
	// Target names the field in errors, as in body.order.total.
	Target string
	// Value indexes the values. One may be a json.RawMessage.
	Value  int
	Nested bool
	Fields []Field
}

func (f *Field) failed(err error) error { return fmt.Errorf("%s: %w", f.Target, err) }

func (f *Field) misplaced(parent string) error {
	return fmt.Errorf("%s: cannot be set inside %s", f.Target, parent)
}

// A finder finds the fields that an edit sets by their names.
type finder struct {
	fields []Field
	byName map[string]*Field
}

// newFinder makes an index only if there are many fields, and many searches to come.
func newFinder(fields []Field, searches int) finder {
	f := finder{fields: fields}
	if len(fields) > wideObject && searches > searchesBeforeIndex {
		f.byName = make(map[string]*Field, len(fields))
		for i := range fields {
			f.byName[fields[i].Name] = &fields[i]
		}
	}
	return f
}

func (f *finder) find(name string) *Field {
	if f.byName != nil {
		return f.byName[name]
	}
	for i := range f.fields {
		if f.fields[i].Name == name {
			return &f.fields[i]
		}
	}
	return nil
}

// checkPositions refuses fields that do not name an element of a list.
func checkPositions(fields []Field, length int) error {
	for i := range fields {
		position, err := strconv.Atoi(fields[i].Name)
		if err != nil || position < 0 || strconv.Itoa(position) != fields[i].Name {
			return fields[i].misplaced("a list")
		}
		if position >= length {
			return fields[i].misplaced("a list that is too short")
		}
	}
	return nil
}

const notAnObject = "a value that is not an object"

// editData edits a map or stream body. It copies what it changes and shares the rest.
func editData(data any, remove removals, set []Field, values []any) (any, error) {
	if len(remove) == 0 && len(set) == 0 {
		return data, nil
	}
	switch data := data.(type) {
	case map[string]any:
		return editMap(data, remove, set, values)
	case []any:
		return editList(data, remove, set, values)
	}
	switch {
	case len(set) == 0:
		return data, nil
	case data == nil:
		return editMap(nil, nil, set, values)
	}
	return nil, set[0].misplaced(notAnObject)
}

func editMap(data map[string]any, remove removals, set []Field, values []any) (_ any, err error) {
	edited := make(map[string]any, len(data)+len(set))
	maps.Copy(edited, data)
	for name, value := range data {
		if below, gone := remove.inField(name, nil); gone {
			delete(edited, name)
		} else if len(below) > 0 {
			edited[name], _ = editData(value, below, nil, nil) // only setting can fail
		}
	}
	for i := range set {
		if edited[set[i].Name], err = setData(edited[set[i].Name], &set[i], values); err != nil {
			return nil, err
		}
	}
	return edited, nil
}

func editList(data []any, remove removals, set []Field, values []any) (_ any, err error) {
	edited := make([]any, 0, len(data))
	for i, value := range data {
		if below, gone := remove.inItem(i, len(data), nil); !gone {
			value, _ = editData(value, below, nil, nil)
			edited = append(edited, value)
		}
	}
	if err := checkPositions(set, len(edited)); err != nil {
		return nil, err
	}
	for i := range set {
		position, _ := strconv.Atoi(set[i].Name)
		if edited[position], err = setData(edited[position], &set[i], values); err != nil {
			return nil, err
		}
	}
	return slices.Clip(edited), nil
}

func setData(old any, field *Field, values []any) (any, error) {
	if field.Nested {
		return editData(old, nil, field.Fields, values)
	}
	raw, isRaw := values[field.Value].(json.RawMessage)
	if !isRaw {
		return values[field.Value], nil
	}
	value, err := decode(raw, false)
	if err != nil {
		return nil, field.failed(err)
	}
	return value, nil
}
