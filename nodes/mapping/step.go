package mapping

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"flowbridge/internal/body"
	"flowbridge/internal/expression"
	"flowbridge/internal/message"
	"flowbridge/nodes"
)

type step struct {
	removedHeaders                   []*message.Header
	removedProperties, removedVendor []body.Step
	headers, properties, vendor      *value

	clearsBody  bool
	replacement *value
	setsFields  bool
	// edit's fields take the values.
	edit     body.Edit
	values   []*value
	as, root string
}

func (s *step) Apply(run *expression.Run, in *message.Message) (nodes.Result, error) {
	out := new(*in)
	if err := s.mapBody(run, in, out); err != nil {
		return nodes.Result{}, err
	}
	for _, header := range s.removedHeaders {
		// The content type stays until the body has been read, and one that `as` gave it is kept.
		if s.as == "" || header.Get(out) == header.Get(in) {
			_ = header.Set(out, nil) // nil suits every header
		}
	}
	out.Properties = without(out.Properties, s.removedProperties)
	out.Vendor, out.TargetVendor = without(out.Vendor, s.removedVendor), without(out.TargetVendor, s.removedVendor)
	if err := cmp.Or(
		setHeaders(run, in, s.headers, out),
		setProperties(run, in, s.properties, &out.Properties),
		setProperties(run, in, s.vendor, &out.TargetVendor),
	); err != nil {
		return nodes.Result{}, err
	}
	return nodes.Result{Message: out}, nil
}

// mapBody converts to JSON or a map before it sets fields, and to the rest after,
// so that fields are always set in the form that keeps more of their types.
func (s *step) mapBody(run *expression.Run, in, out *message.Message) error {
	evaluate := (*value).verbatim
	if s.as == "map" || body.IsData(in) && s.as != "json" && s.as != "xml" {
		evaluate = (*value).typed
	}
	var scratch [8]any
	values := scratch[:0]
	for _, v := range s.values {
		result, err := evaluate(v, run, in)
		if err != nil {
			return err
		}
		values = append(values, result)
	}
	switch {
	case s.replacement != nil:
		result, err := evaluate(s.replacement, run, in)
		if err != nil {
			return err
		}
		if s.as != "map" || body.SetData(out, result) != nil {
			if s.as == "json" || s.as == "xml" {
				out.BodyType = message.Text // not a map, whose keys have no order
			}
			if err := body.Replace(out, result); err != nil {
				return s.replacement.failed(err)
			}
		}
	case s.clearsBody && (s.setsFields || s.as != ""):
		_ = body.Replace(out, map[string]any{}) // an empty object always fits
	case s.clearsBody:
		_ = body.Replace(out, nil)
	}
	if err := s.convertFirst(&run.Body, out); err != nil {
		return err
	}
	if len(s.edit.Set) > 0 || len(s.edit.Remove) > 0 {
		if err := run.Body.Edit(out, &s.edit, values); err != nil {
			return err
		}
	}
	return s.convertLast(&run.Body, out)
}

func (s *step) convertFirst(reader *body.Reader, m *message.Message) error {
	switch {
	case s.as == "json", s.as == "xml" && body.IsData(m):
		return s.conversionFailed(reader.ToJSON(m))
	case s.as == "map":
		return s.conversionFailed(reader.ToMap(m))
	}
	return nil
}

func (s *step) convertLast(reader *body.Reader, m *message.Message) error {
	switch s.as {
	case "xml":
		return s.conversionFailed(reader.ToXML(m, s.root))
	case "text":
		return s.conversionFailed(reader.ToText(m))
	case "bytes":
		return s.conversionFailed(reader.ToBytes(m))
	}
	return nil
}

func (s *step) conversionFailed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("as %s: %w", s.as, err)
}

func writableHeader(name string) (*message.Header, error) {
	switch header := message.HeaderNamed(name); {
	case header == nil:
		return nil, fmt.Errorf("unknown header `%.60s`", name)
	case header.ReadOnly:
		return header, fmt.Errorf("the header `%s` is read-only", name)
	default:
		return header, nil
	}
}

func setHeaders(run *expression.Run, in *message.Message, headers *value, out *message.Message) error {
	if headers == nil {
		return nil
	}
	return headers.eachField(run, in, func(name string, value any) error {
		header, err := writableHeader(name)
		if err != nil {
			if header != nil && header.Get(in) == value {
				return nil // as in merge(headers, …)
			}
			return err
		}
		if raw, isBytes := value.([]byte); isBytes {
			value = string(raw)
		}
		if err := header.Set(out, value); err != nil {
			// Without the value, so that dead letters share one cause.
			rule, _, _ := strings.Cut(err.Error(), ", not ")
			return errors.New(rule)
		}
		return nil
	})
}

// setProperties keeps a property's place if it had one.
func setProperties(run *expression.Run, in *message.Message, given *value, target *message.Properties) error {
	if given == nil {
		return nil
	}
	set := message.Ordered{Fields: make(message.Properties, 0, len(given.parts))}
	err := given.eachField(run, in, func(name string, value any) error {
		set.Set(name, value)
		return nil
	})
	properties := make(message.Properties, 0, len(*target)+len(set.Fields))
	for _, property := range *target {
		if value, replaced := set.Get(property.Name); !replaced {
			properties = append(properties, property)
		} else if value != nil {
			properties = append(properties, message.Property{Name: property.Name, Value: value})
			set.Set(property.Name, nil) // it is placed once, and then like one that is to be unset
		}
	}
	for _, property := range set.Fields {
		if property.Value != nil {
			properties = append(properties, property)
		}
	}
	*target = properties
	return err
}
