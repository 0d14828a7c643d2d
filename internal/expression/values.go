package expression

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"flowbridge/internal/body"
	"flowbridge/internal/message"
)

// The kinds of value, as errors name them.
const (
	kindNil      = "nil"
	kindBool     = "true or false"
	kindNumber   = "a number"
	kindText     = "text"
	kindBytes    = "bytes"
	kindTime     = "a time"
	kindDuration = "a duration"
	kindZone     = "a time zone"
	kindList     = "a list"
	kindObject   = "an object"
)

// KindOf describes a value for an error, without showing it.
func KindOf(value any) string {
	switch value.(type) {
	case nil:
		return kindNil
	case bool:
		return "a boolean"
	case string, message.Char:
		return kindText
	case []byte:
		return kindBytes
	case int8, int16, int32, int64, uint8, uint16, uint32, uint64, float32, float64, decimal.Decimal:
		return kindNumber
	case time.Time:
		return kindTime
	case time.Duration:
		return kindDuration
	case []any:
		return kindList
	case map[string]any, message.Ordered:
		return kindObject
	}
	return kindZone
}

// asText accepts bytes too, since Kafka's headers are nothing else.
func asText(value any) (string, bool) {
	switch v := value.(type) {
	case string:
		return v, true
	case []byte:
		return string(v), true
	case message.Char:
		return string(rune(v)), true
	}
	return "", false
}

// fieldName accepts an integer, so that a table with keys such as 404 can be looked up.
func fieldName(key any) (string, bool) {
	if n, ok := asInteger(key); ok {
		return strconv.FormatInt(n, 10), true
	}
	return asText(key)
}

var errNoItem = errors.New("the list has no such item")

func member(value, key any) (any, error) {
	switch v := value.(type) {
	case message.Ordered, map[string]any:
		name, ok := fieldName(key)
		if !ok && key != nil {
			return nil, fmt.Errorf("the key is %s, not text", KindOf(key))
		}
		if !ok {
			return nil, nil
		}
		field, _ := fieldOf(v, name)
		return field, nil
	case []any:
		return item(v, key)
	case []byte:
		b, err := item(v, key)
		return int64(b), err
	}
	return nil, errKinds
}

func item[T any](list []T, key any) (none T, _ error) {
	i, ok := asInteger(key)
	if i < 0 {
		i += int64(len(list))
	}
	switch {
	case !ok && KindOf(key) == kindNumber:
		return none, errors.New("the index is not an integer")
	case !ok:
		return none, errKinds
	case i < 0 || i >= int64(len(list)):
		return none, errNoItem
	}
	return list[i], nil
}

// adopt converts what comes from outside, from a flow file or one of expr's own
// functions, to the types that a message holds.
func adopt(value any) any {
	switch v := value.(type) {
	case nil, bool, string, []byte, time.Duration, message.Char:
		return value
	case json.Number:
		number, _ := body.DecodeJSON([]byte(v))
		return number
	}
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Int:
		return v.Int()
	case reflect.Slice, reflect.Array:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = adopt(v.Index(i).Interface())
		}
		return items
	case reflect.Map:
		fields := make(map[string]any, v.Len())
		for key, field := range v.Seq2() {
			fields[fmt.Sprint(key.Interface())] = adopt(field.Interface())
		}
		return fields
	default:
		return value
	}
}
