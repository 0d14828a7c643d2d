package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

var expectations = map[Form]string{
	FormString: "text", FormSecret: "text", FormPath: "a path", FormText: "text",
	FormBool: "true or false", FormInteger: "a whole number", FormNumber: "a number",
	FormDuration: "a duration such as 500ms, 30s, 5m, 2h or 7d", FormSize: "a size such as 64KB or 32MiB",
	FormExpression: "an expression", FormList: "a list", FormOneOrMore: "a list", FormMap: "an object", FormObject: "an object",
}

// A label is what messages call a value: a setting, or each entry of one.
type label struct {
	name    string
	ofEntry bool
}

func (l label) String() string {
	switch {
	case l.ofEntry:
		return "each entry of `" + l.name + "`"
	case strings.Contains(l.name, " "):
		return l.name
	}
	return "`" + l.name + "`"
}

// validate takes a tidied value, which has one form, so that each mistake has one cause.
func (d *decoding) validate(v *Value, s *Shape, of *Setting, name label) {
	switch {
	case v.unknown:
	case !s.Form.takes(v.Kind):
		d.wrong(v, fmt.Sprintf("%s must be %s, not %s", name, expectations[s.Form], v.shown()), typeHint(v, s, of))
	case s.Form == FormObject:
		d.validateObject(v, s, name)
	case s.Item != nil:
		for _, item := range v.Items {
			d.validate(item, s.Item, of, label{of.Name, true})
		}
		for _, field := range v.Fields {
			d.validate(field.Value, s.Item, of, label{of.Name, true})
		}
	case s.Form == FormInteger || s.Form == FormNumber:
		number, _ := strconv.ParseFloat(v.Text, 64)
		if least, err := strconv.ParseFloat(of.Min, 64); err == nil && number < least {
			d.wrong(v, fmt.Sprintf("%s must be at least %s", name, of.Min), "")
		} else if most, err := strconv.ParseFloat(of.Max, 64); err == nil && number > most {
			d.wrong(v, fmt.Sprintf("%s must be at most %s", name, of.Max), "")
		}
	case s.Form == FormString && of.Enum != nil && !slices.Contains(of.Enum, v.Text):
		hint := Suggest(v.Text, of.Enum)
		if Closest(v.Text, of.Enum) == "" && of.otherwise != "" {
			hint += "; " + of.otherwise
		}
		d.wrong(v, fmt.Sprintf("%s cannot be %s", name, v.shown()), hint)
	}
}

// takes tells whether a tidied value of some kind fits the form.
func (f Form) takes(kind Kind) bool {
	switch f {
	case FormString, FormSecret, FormPath, FormText:
		return kind == String
	case FormBool:
		return kind == Bool
	case FormInteger, FormNumber, FormDuration, FormSize:
		return kind == Number
	case FormList, FormOneOrMore:
		return kind == List
	case FormMap, FormObject:
		return kind == Object
	case FormExpression:
		return kind != List && kind != Object
	}
	return true
}

func (d *decoding) validateObject(v *Value, s *Shape, name label) {
	for i := range s.Settings {
		if setting := &s.Settings[i]; setting.Required && v.Get(setting.Name) == nil {
			misspelt := func(f Field) bool { return s.Setting(f.Name) == nil && Closest(f.Name, s.names()) == setting.Name }
			if d.spoilt = true; !slices.ContainsFunc(v.Fields, misspelt) {
				d.wrong(v, fmt.Sprintf("%s needs `%s`", name, setting.Name), cmp.Or(setting.exampleHint(), setting.Doc))
			}
		}
	}
	for _, field := range v.Fields {
		switch setting := s.Setting(field.Name); {
		case setting == nil:
			d.Report(Mistake{field.At, fmt.Sprintf("`%s` is not a setting of %s", field.Name, label{name: name.name}), s.strayHint(field.Name)})
		case field.Value.At == v.At: // in the short form, the setting's own name was never written
			d.validate(field.Value, setting.Shape, setting, name)
		default:
			d.validate(field.Value, setting.Shape, setting, label{name: field.Name})
		}
	}
}

func typeHint(v *Value, s *Shape, of *Setting) string {
	switch {
	case s.Form == FormList && v.Kind == Object:
		return "start each item with `- `"
	case v.Blank() && s.textual():
		return "give it a value, in quotes if that starts with #"
	case s.Form == FormExpression:
		return "put the whole expression in quotes"
	case s.Form == FormObject && len(s.Settings) > 0:
		return "its settings are " + Join("and", s.names())
	}
	return of.exampleHint()
}

func (s *Setting) exampleHint() string {
	if s.Example == "" {
		return ""
	}
	return fmt.Sprintf("for example, `%s: %s`", s.Name, s.Example)
}

func (s *Shape) names() (names []string) {
	for _, setting := range s.Settings {
		names = append(names, setting.Name)
	}
	return names
}

func (s *Shape) strayHint(name string) string {
	if outer, inner, dotted := strings.Cut(name, "."); dotted && s.Setting(outer) != nil {
		return fmt.Sprintf("nest it, as in `%s: {%s: …}`", outer, inner)
	}
	var parents []string
	for _, setting := range s.Settings {
		if setting.Shape.Setting(name) != nil {
			parents = append(parents, setting.Name)
		}
	}
	if parents != nil {
		return "it belongs under " + Join("or", parents)
	}
	return cmp.Or(Suggest(name, s.names()), "it takes no settings")
}

// shown describes a value in a message, without giving away what was filled into it.
func (v *Value) shown() string {
	switch {
	case v.Kind == Null:
		return "empty"
	case v.Kind == List:
		return "a list"
	case v.Kind == Object:
		return "an object"
	case strings.Contains(v.written, "${"):
		return "the value of " + v.written
	case len(v.Text) > 60:
		return "this text"
	case v.Kind == String:
		return strconv.Quote(v.Text)
	}
	return v.Text
}
