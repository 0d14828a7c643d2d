package engine

import (
	"slices"

	"flowbridge/internal/store"
)

// repeats holds the parcels of an original's earlier walks, by their destination and part.
// Of one that is known from its record, only the branch is left.
type repeats map[[2]string][]*parcel

func newRepeats(made []store.Delivered, atSinks *parcel) repeats {
	if len(made) == 0 && atSinks == nil {
		return nil
	}
	r := make(repeats, len(made))
	add := func(d store.Delivered, p *parcel) { r[placeOf(d)] = append(r[placeOf(d)], p) }
	for _, d := range made {
		add(d, &parcel{branch: d.Branch, confirmed: true})
	}
	for p := atSinks; p != nil; p = p.older {
		add(p.delivery(), p)
	}
	return r
}

func placeOf(d store.Delivered) [2]string { return [2]string{d.Destination, d.Part} }

// take uses up the earlier parcel that makes this one's delivery, if there is one.
func (r repeats) take(p *parcel, g *graph) *parcel {
	if len(r) == 0 {
		return nil
	}
	place := placeOf(p.delivery())
	i := slices.IndexFunc(r[place], func(earlier *parcel) bool {
		return earlier.branch == p.branch || g.heir(earlier.branch, p.node) == p.branch
	})
	if i < 0 {
		return nil
	}
	earlier := r[place][i]
	r[place] = slices.Delete(r[place], i, i+1)
	return earlier
}

// link adds a parcel to its original's atSinks, and unlink takes it out.
func (p *parcel) link() {
	if p.older = p.origin.atSinks; p.older != nil {
		p.older.newer = p
	}
	p.origin.atSinks = p
}

func (p *parcel) unlink() {
	if p.older != nil {
		p.older.newer = p.newer
	}
	if p.newer != nil {
		p.newer.older = p.older
	} else {
		p.origin.atSinks = p.older
	}
	p.older, p.newer = nil, nil
}

// isRepeat tells whether a walk is to leave out a parcel at a sink.
func (f *flow) isRepeat(p *parcel) bool {
	if p.origin.history == nil {
		return false
	}
	earlier := p.origin.repeats.take(p, f.graph)
	switch {
	case earlier == nil:
		return false
	case earlier.confirmed:
		p.watch.deliver()
	default: // it failed or yet may, and then a dedupe must not shut out the next try
		p.watch.spoil()
	}
	return true
}
