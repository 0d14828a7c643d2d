package message

import (
	"slices"
	"strings"
)

// An Ordered is an object that knows the order of its fields. It lives within an
// expression, and on the way from one into JSON or XML. No message holds one.
type Ordered struct {
	// Fields have distinct names.
	Fields Properties
	// places is nil while the fields are few enough to search.
	places map[string]int
}

// NewOrdered takes over the fields. A repeated name keeps its first place and its last value.
func NewOrdered(fields Properties) Ordered {
	if !fields.mayRepeat() {
		return Ordered{Fields: fields}
	}
	o := Ordered{Fields: fields[:0]}
	for _, field := range fields {
		o.Set(field.Name, field.Value)
	}
	return o
}

// Sorted gives a map's fields in the order of their names.
func Sorted(object map[string]any) Properties {
	fields := make(Properties, 0, len(object))
	for name, value := range object {
		fields = append(fields, Property{name, value})
	}
	slices.SortFunc(fields, ByName)
	return fields
}

// ByName compares two properties, for sorting.
func ByName(a, b Property) int { return strings.Compare(a.Name, b.Name) }

// Get gives the value of a field.
func (o *Ordered) Get(name string) (any, bool) {
	if i, found := o.place(name); found {
		return o.Fields[i].Value, true
	}
	return nil, false
}

// Set keeps the place of a field that is there already.
func (o *Ordered) Set(name string, value any) {
	if i, found := o.place(name); found {
		o.Fields[i].Value = value
		return
	}
	if o.Fields = append(o.Fields, Property{name, value}); len(o.Fields) <= fewProperties {
		return
	}
	if o.places == nil {
		o.places = make(map[string]int, cap(o.Fields))
	}
	for i := len(o.places); i < len(o.Fields); i++ {
		o.places[o.Fields[i].Name] = i
	}
}

func (o *Ordered) place(name string) (int, bool) {
	if o.places != nil {
		i, found := o.places[name]
		return i, found
	}
	i := slices.IndexFunc(o.Fields, func(field Property) bool { return field.Name == name })
	return i, i >= 0
}

// Unordered gives a value with a map in place of each Ordered, which is a copy if it had any.
func Unordered(value any) any {
	if !holdsOrdered(value) {
		return value
	}
	if list, isList := value.([]any); isList {
		items := make([]any, len(list))
		for i, item := range list {
			items[i] = Unordered(item)
		}
		return items
	}
	fields := map[string]any{}
	for _, field := range value.(Ordered).Fields {
		fields[field.Name] = Unordered(field.Value)
	}
	return fields
}

// holdsOrdered does not look into maps, which come from outside an expression.
func holdsOrdered(value any) bool {
	if list, isList := value.([]any); isList {
		return slices.ContainsFunc(list, holdsOrdered)
	}
	_, isOrdered := value.(Ordered)
	return isOrdered
}
