package message

import (
	"slices"
	"strconv"
	"testing"
)

func TestOrderedKeepsTheFirstPlaceAndTheLastValue(t *testing.T) {
	for _, count := range []int{2, fewProperties, fewProperties + 1, 5 * fewProperties} {
		var given, want Properties
		for i := range 2 * count {
			given = append(given, Property{strconv.Itoa(i % count), i})
		}
		want = slices.Clone(given[count:])
		got := NewOrdered(given)
		last, _ := got.Get(strconv.Itoa(count - 1))
		if _, invented := got.Get("none"); invented || last != 2*count-1 || !slices.Equal(got.Fields, want) {
			t.Errorf("%d names: got %v", count, got.Fields)
		}
	}
}
