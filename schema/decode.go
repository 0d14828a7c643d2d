package schema

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A Decoder turns values into settings structs in three passes: it tidies short
// forms, defaults and `${…}` away, validates the rest against the struct's
// Shape, and stores it.
type Decoder struct {
	// Fill gives a string's text with `${…}` filled in, for a setting of some
	// form. It returns false if it could not, having reported why if need be.
	Fill   func(v *Value, form Form) (string, bool)
	Report func(Mistake)
	// Secret, if set, is told of each value of a Secret setting.
	Secret func(*Value)
}

// New returns a pointer to a settings struct that holds its defaults, or nil for nil.
func New(settings any) any {
	if settings == nil {
		return nil
	}
	into := reflect.New(reflect.TypeOf(settings))
	shape := ShapeOf(settings)
	store(new(decoding).tidy(&Value{Kind: Object}, shape, &Setting{}), shape, into)
	return into.Interface()
}

// Decoded is the outcome of Decode.
type Decoded struct {
	// Settings points to the struct.
	Settings any
	// Value is the settings in their one long form, with defaults.
	Value *Value
	// Usable says that no setting is missing or wrong, though some may be strays.
	Usable bool
}

// Decode reads v into a new struct of the type of settings. Messages call v name.
func (d Decoder) Decode(name string, v *Value, settings any) Decoded {
	run, shape := &decoding{Decoder: d}, ShapeOf(settings)
	root := &Setting{Name: name, Shape: shape}
	tidied := run.tidy(v, shape, root)
	run.validate(tidied, shape, root, label{name: name})
	into := reflect.New(reflect.TypeOf(settings))
	store(tidied, shape, into)
	return Decoded{into.Interface(), tidied, !run.spoilt}
}

// Literal fills in every string of v.
func (d Decoder) Literal(v *Value) *Value {
	return (&decoding{Decoder: d}).tidy(v, &Shape{Form: FormLiteral}, nil)
}

type decoding struct {
	Decoder
	spoilt bool
}

func (d *decoding) wrong(v *Value, message, hint string) *Value {
	d.Report(Mistake{v.At, message, hint})
	d.spoilt = true
	return &Value{At: v.At, unknown: true}
}

// tidy leaves a value of the wrong type as it is, for validation to find.
func (d *decoding) tidy(v *Value, s *Shape, of *Setting) *Value {
	switch {
	case s.Form == FormRaw:
		return v
	case v.unknown:
		d.spoilt = true
		return v
	case s.Form == FormExpression || s.Form == FormExpressions:
		return v
	case s.Form == FormObject:
		return d.tidyObject(v, s)
	case s.Item != nil:
		return d.tidyCollection(v, s, of)
	case s.Form == FormLiteral && v.Kind != String:
		return v.Map(func(_ string, child *Value) *Value { return d.tidy(child, s, of) })
	case v.Kind == Null || v.Kind == List || v.Kind == Object:
		return v
	}
	if s.Form == FormSecret && d.Secret != nil {
		d.Secret(v)
	}
	scalar := *v
	// A Text is filled in once its {{ }} have been found, so that no value can add one.
	if v.Kind == String && s.Form != FormText && d.Fill != nil {
		text, known := d.Fill(v, s.Form)
		if scalar.unknown = !known; text != v.Text {
			scalar.Text, scalar.written = text, v.Text
		}
	}
	return d.tidyScalar(&scalar, s.Form, of)
}

func (d *decoding) tidyScalar(v *Value, form Form, of *Setting) *Value {
	switch {
	case v.unknown || form == FormLiteral:
	case form == FormDuration || form == FormSize:
		return d.tidyQuantity(v, form, of)
	case form == FormBool || form == FormInteger || form == FormNumber:
		v = v.Unquoted()
		if _, err := strconv.ParseInt(v.Text, 10, 64); form == FormInteger && v.Kind == Number && err != nil {
			return d.wrong(v, fmt.Sprintf("`%s` must be a whole number, not %s", of.Name, v.shown()), "")
		}
	case v.Kind != String:
		v.Kind, v.Text = String, v.asWritten()
	case form == FormPath && v.Text != "":
		v.Text = v.At.Resolve(v.Text)
	}
	return v
}

// Resolve gives the path that a name written at p stands for.
func (p Position) Resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(p.File), name)
}

// Unquoted returns the number or boolean that a string spells, or else v.
func (v *Value) Unquoted() *Value {
	if v.Kind == String {
		if plain := unquoted(v.At, v.Text); plain.Kind == Bool || plain.Kind == Number {
			plain.written, plain.Scope = v.written, v.Scope
			return plain
		}
	}
	return v
}

func (v *Value) asWritten() string {
	if v.Kind == Null {
		return v.written
	}
	return cmp.Or(v.written, v.Text)
}

// tidyQuantity turns a duration into nanoseconds, and a size into bytes.
func (d *decoding) tidyQuantity(v *Value, form Form, of *Setting) *Value {
	amount, ok := quantity(v.Text, form)
	if !ok {
		return d.wrong(v, fmt.Sprintf("`%s` must be %s, not %s", of.Name, expectations[form], v.shown()), of.exampleHint())
	}
	if least, set := quantity(of.Min, form); set && amount < least {
		return d.wrong(v, fmt.Sprintf("`%s` must be at least %s", of.Name, of.Min), "")
	}
	if most, set := quantity(of.Max, form); set && amount > most {
		return d.wrong(v, fmt.Sprintf("`%s` must be at most %s", of.Name, of.Max), "")
	}
	v.Kind, v.Text = Number, strconv.FormatInt(amount, 10)
	return v
}

func quantity(text string, form Form) (int64, bool) {
	if form == FormSize {
		size, err := humanize.ParseBytes(text)
		lacksUnit := numberPattern.MatchString(text) && strings.Contains(text, ".")
		return int64(size), err == nil && size <= math.MaxInt64 && !lacksUnit
	}
	unit := int64(1)
	if days, ok := strings.CutSuffix(text, "d"); ok && numberPattern.MatchString(days) {
		text, unit = days+"h", 24
	}
	duration, err := time.ParseDuration(text)
	return int64(duration) * unit, err == nil && duration >= 0 && int64(duration) <= math.MaxInt64/unit
}

func (d *decoding) tidyCollection(v *Value, s *Shape, of *Setting) *Value {
	kind := List
	if s.Form == FormMap {
		kind = Object
	}
	switch {
	case v.Kind == Null:
		return &Value{At: v.At, Kind: kind}
	case v.Kind != List && s.Form == FormOneOrMore:
		v = &Value{At: v.At, Kind: List, Items: []*Value{v}}
	case v.Kind != kind:
		return v
	}
	return v.Map(func(_ string, item *Value) *Value { return d.tidy(item, s.Item, of) })
}

// tidyObject puts the settings in the order of their struct, and strays last.
func (d *decoding) tidyObject(v *Value, s *Shape) *Value {
	object := &Value{At: v.At, Kind: Object, Scope: v.Scope}
	if short := s.short(); v.Kind != Object && v.Kind != Null {
		if short == nil {
			return v
		}
		v = &Value{At: v.At, Kind: Object, Fields: []Field{{short.Name, v.At, v}}}
	}
	for i := range s.Settings {
		setting := &s.Settings[i]
		if given := v.Get(setting.Name); given != nil {
			object.Fields = append(object.Fields, Field{setting.Name, v.KeyAt(setting.Name), d.tidy(given, setting.Shape, setting)})
		} else if setting.preset != nil {
			object.Fields = append(object.Fields, Field{setting.Name, v.At, d.tidy(movedTo(v.At, setting.preset), setting.Shape, setting)})
		}
	}
	for _, field := range v.Fields {
		if s.Setting(field.Name) == nil {
			object.Fields = append(object.Fields, field)
		}
	}
	return object
}

func movedTo(at Position, v *Value) *Value {
	moved := v.Map(func(_ string, child *Value) *Value { return movedTo(at, child) })
	moved.At = at
	return moved
}

// store takes a tidied value. What is of the wrong type leaves a zero behind.
func store(v *Value, s *Shape, into reflect.Value) {
	if into.Kind() == reflect.Pointer {
		if into.IsNil() {
			into.Set(reflect.New(into.Type().Elem()))
		}
		into = into.Elem()
	}
	switch s.Form {
	case FormString, FormSecret, FormPath:
		into.SetString(v.Text)
	case FormBool:
		into.SetBool(v.Text == "true")
	case FormInteger, FormDuration, FormSize:
		whole, _ := strconv.ParseInt(v.Text, 10, 64)
		into.SetInt(whole)
	case FormNumber:
		number, _ := strconv.ParseFloat(v.Text, 64)
		into.SetFloat(number)
	case FormList, FormOneOrMore:
		into.Set(reflect.MakeSlice(into.Type(), len(v.Items), len(v.Items)))
		for i, item := range v.Items {
			store(item, s.Item, into.Index(i))
		}
	case FormMap:
		into.Set(reflect.MakeMapWithSize(into.Type(), len(v.Fields)))
		for _, field := range v.Fields {
			item := reflect.New(into.Type().Elem()).Elem()
			store(field.Value, s.Item, item)
			into.SetMapIndex(reflect.ValueOf(field.Name).Convert(into.Type().Key()), item)
		}
	case FormObject:
		storeObject(v, s, into)
	default:
		into.Field(0).Set(reflect.ValueOf(v))
	}
}

func storeObject(v *Value, s *Shape, into reflect.Value) {
	for _, setting := range s.Settings {
		field, given := into.FieldByIndex(setting.index), v.Get(setting.Name)
		switch {
		case given != nil && given.unknown && setting.Shape.Form != FormRaw && setting.Shape.Form != FormLiteral && (!setting.Shape.textual() || setting.Enum != nil):
			// Text can stand for itself while it is unset. Anything else takes its default.
			if setting.preset != nil {
				store(new(decoding).tidy(setting.preset, setting.Shape, &setting), setting.Shape, field)
			}
		case given != nil:
			store(given, setting.Shape, field)
		case setting.Shape.Form == FormObject && field.Kind() == reflect.Struct:
			store(new(decoding).tidyObject(&Value{At: v.At}, setting.Shape), setting.Shape, field)
		}
	}
}
