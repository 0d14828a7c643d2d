package engine

import "slices"

// pair matches what there was with what there is, one to one. Each rule, the
// strictest first, is tried on all that the rules before it left over.
func pair[Old comparable, New any](before []Old, after []New, rules ...func(Old, New) bool) (pairs map[Old]New, unpaired []New) {
	pairs, after = make(map[Old]New, len(before)), slices.Clone(after)
	for _, same := range rules {
		for _, old := range before {
			if _, paired := pairs[old]; paired {
				continue
			}
			if i := slices.IndexFunc(after, func(n New) bool { return same(old, n) }); i >= 0 {
				pairs[old] = after[i]
				after = slices.Delete(after, i, i+1)
			}
		}
	}
	return pairs, after
}
