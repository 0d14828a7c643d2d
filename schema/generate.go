package schema

import (
	"encoding/json"
	"maps"
)

// draft is the version of JSON Schema that editors support best.
const draft = "http://json-schema.org/draft-07/schema#"

// JSON is a JSON Schema, or a part of one.
type JSON = map[string]any

var jsonTypes = map[Form]any{
	FormString: "string", FormSecret: "string", FormPath: "string", FormText: "string",
	FormBool: "boolean", FormInteger: "integer", FormNumber: "number",
	FormExpression: []string{"string", "number", "boolean", "null"},
	FormList:       "array", FormOneOrMore: "array", FormMap: "object", FormObject: "object",
}

// longForm describes a value as it is when nothing is left out or shortened.
func longForm(s *Shape, of *Setting) JSON {
	rules := JSON{}
	if jsonType, ok := jsonTypes[s.Form]; ok {
		rules["type"] = jsonType
	}
	switch s.Form {
	case FormList, FormOneOrMore:
		rules["items"] = editorSchema(s.Item, of)
	case FormMap:
		rules["additionalProperties"] = editorSchema(s.Item, of)
	case FormObject:
		properties, required := JSON{}, []string{}
		for _, setting := range s.Settings {
			properties[setting.Name] = editorSchema(setting.Shape, &setting)
			if setting.Required {
				required = append(required, setting.Name)
			}
		}
		rules["properties"], rules["additionalProperties"] = properties, false
		if len(required) > 0 {
			rules["required"] = required
		}
	case FormInteger, FormNumber:
		for keyword, bound := range map[string]string{"minimum": of.Min, "maximum": of.Max} {
			if bound != "" {
				rules[keyword] = json.Number(bound)
			}
		}
	case FormString:
		if of.Enum != nil {
			rules["enum"] = of.Enum
		}
	}
	return rules
}

// Describe gives editors the schema of a settings struct, in every form in which it may be written.
func Describe(settings any) JSON { return editorSchema(ShapeOf(settings), &Setting{}) }

// Document completes the schema of a file with the definitions that its Raw settings name.
func Document(title string, root, definitions JSON) []byte {
	document, all := maps.Clone(root), maps.Clone(definitions)
	all["parameter"] = JSON{"type": "string", "pattern": `^\{\{\s*params\.[^{}]+\}\}$`}
	all["filled"] = JSON{"type": "string", "pattern": `\$\{.+\}|\{\{\s*params\.[^{}]+\}\}`}
	document["$schema"], document["title"], document["definitions"] = draft, title, all
	text, _ := json.MarshalIndent(document, "", "  ") // it holds only JSON's own types
	return append(text, '\n')
}

// Reference points to one of a Document's definitions.
func Reference(name string) JSON { return JSON{"$ref": "#/definitions/" + name} }

var quantityPatterns = map[Form]string{
	FormDuration: `^(0|[0-9.]+d|([0-9.]+(ns|us|µs|ms|s|m|h))+)$`,
	FormSize:     `^[0-9.,]+ ?([kKmMgGtT][iI]?)?[bB]?$`,
}

func editorSchema(s *Shape, of *Setting) JSON {
	rules := longForm(s, of)
	forms := []any{rules}
	switch s.Form {
	case FormRaw:
		if of.definition != "" {
			forms = []any{Reference(of.definition), Reference("parameter")}
		}
	case FormDuration, FormSize:
		forms = []any{JSON{"type": "string", "pattern": quantityPatterns[s.Form]}, JSON{"type": "integer", "minimum": 0}, Reference("filled")}
		if s.Form == FormDuration {
			forms[1] = JSON{"const": 0}
		}
	case FormBool, FormInteger, FormNumber:
		forms = append(forms, Reference("filled"))
	case FormOneOrMore:
		forms = append(forms, rules["items"], JSON{"type": "null"})
	case FormList, FormMap, FormObject:
		if rules["required"] == nil {
			rules["type"] = []any{rules["type"], "null"}
		}
		if short := s.short(); short != nil {
			forms = append(forms, editorSchema(short.Shape, short))
		}
		forms = append(forms, Reference("parameter"))
	case FormString, FormSecret, FormPath, FormText:
		if rules["type"] = []string{"string", "number", "boolean"}; of.Enum != nil {
			forms = append(forms, Reference("filled"))
		}
	}
	if len(forms) > 1 {
		rules = JSON{"anyOf": forms}
	}
	if of.Shape == s {
		annotate(rules, of)
	}
	return rules
}

func annotate(rules JSON, s *Setting) {
	if s.Doc != "" {
		rules["description"], rules["markdownDescription"] = s.Doc, s.Doc
	}
	if s.preset != nil {
		rules["default"] = s.preset.Data()
	}
	if s.Example != "" {
		rules["examples"] = []any{s.Shape.parseTag(s.Example).Data()}
	}
}

// Plain gives the object form alone of what Describe returned.
func Plain(described JSON) JSON {
	object := described["anyOf"].([]any)[0].(JSON)
	object["type"] = "object"
	return object
}
