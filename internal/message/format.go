package message

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/shopspring/decimal"
)

// Format gives a value's text, for a place that holds nothing else. Nil is
// empty, bytes are base64, a time is RFC 3339 in UTC, and lists and maps are JSON.
func Format(value any) (string, error) {
	switch v := value.(type) {
	case nil:
		return "", nil
	case string:
		return v, nil
	case []byte:
		return base64.StdEncoding.EncodeToString(v), nil
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano), nil
	case Char:
		return string(rune(v)), nil
	case float32:
		return string(appendFloat(nil, float64(v), 32)), nil
	case float64:
		return string(appendFloat(nil, v, 64)), nil
	}
	text, err := AppendJSON(nil, value)
	return string(text), err
}

// AppendJSON appends a value as compact JSON, with map keys sorted and every
// digit kept. What JSON has no type for becomes the string that Format gives.
func AppendJSON(dst []byte, value any) ([]byte, error) {
	switch v := value.(type) {
	case nil:
		return append(dst, "null"...), nil
	case bool:
		return strconv.AppendBool(dst, v), nil
	case string:
		return AppendJSONString(dst, v)
	case int:
		return strconv.AppendInt(dst, int64(v), 10), nil
	case int64:
		return strconv.AppendInt(dst, v, 10), nil
	case int8, int16, int32, uint8, uint16, uint32, uint64:
		return fmt.Append(dst, v), nil
	case float32:
		return appendJSONFloat(dst, float64(v), 32)
	case float64:
		return appendJSONFloat(dst, v, 64)
	case decimal.Decimal:
		return append(dst, v.StringFixed(max(-v.Exponent(), 0))...), nil
	case json.RawMessage:
		return append(dst, v...), nil
	case []byte, time.Time, Char:
		text, _ := Format(v)
		return AppendJSONString(dst, text)
	case []any:
		return appendJSONList(dst, v)
	case map[string]any:
		return appendJSONObject(dst, Sorted(v))
	case Ordered:
		return appendJSONObject(dst, v.Fields)
	}
	return dst, fmt.Errorf("a value of type %T cannot be written", value)
}

func appendJSONFloat(dst []byte, f float64, bits int) ([]byte, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return dst, fmt.Errorf("%v cannot be written as JSON", f)
	}
	return appendFloat(dst, f, bits), nil
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

func appendJSONList(dst []byte, items []any) (_ []byte, err error) {
	dst = append(dst, '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = AppendJSON(dst, item); err != nil {
			return dst, err
		}
	}
	return append(dst, ']'), nil
}

func appendJSONObject(dst []byte, fields Properties) (_ []byte, err error) {
	dst = append(dst, '{')
	for i, field := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = AppendJSONString(dst, field.Name); err != nil {
			return dst, err
		}
		if dst, err = AppendJSON(append(dst, ':'), field.Value); err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}
