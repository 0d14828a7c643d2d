package engine

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// Where copies of one message may meet at a destination, that alone does not tell which
// was delivered. A branch does: it names the turns that a copy took where they parted.
// Branches are stored, and an edit must never give one to another copy, which would
// be left out. It may take one away, which at worst repeats a delivery.

const (
	turnSeparator = ">"
	// directly begins a turn to a node that another of the fan-out's copies passes too.
	directly = "="
	// noTurn is the branch of a copy that took none, at a sink where others may come.
	noTurn = directly
	// afterFailure begins the branch of an error path.
	afterFailure = "!"
)

// nameTurns names the turns that part copies which may meet again, and marks the sinks where they may.
func (g *graph) nameTurns() {
	g.nameNodes()
	ways := [][]*node{ahead(g.sources()...)}
	for _, n := range g.nodes {
		n.turns = make([][]string, len(n.next))
		for route, targets := range n.next {
			n.turns[route] = turnsTo(targets)
		}
	}
	for _, n := range g.errorPaths() {
		ways = append(ways, ahead(n))
	}
	markMeetings(ways)
}

// nameNodes goes by what a node does unless a person chose its id, since counted ids shift with edits.
func (g *graph) nameNodes() {
	alike := map[string][]*node{}
	for _, n := range g.nodes {
		if n.name = n.ID; n.Counted {
			n.name = n.Kind + digest(n)
			alike[n.name] = append(alike[n.name], n)
		}
	}
	for _, twins := range alike {
		for _, n := range twins {
			if len(twins) > 1 {
				n.name = n.ID + digest(ahead(n)...)
			}
		}
	}
}

func digest(of ...*node) string {
	sum := sha256.New()
	for _, n := range of {
		fmt.Fprintf(sum, "%q%q", n.Kind, n.Settings)
	}
	return fmt.Sprintf("#%.4x", sum.Sum(nil))
}

func turnsTo(targets []*node) []string {
	turns := make([]string, len(targets))
	if len(targets) < 2 {
		return turns
	}
	ways, passes := make([][]*node, len(targets)), map[*node]int{}
	for i, to := range targets {
		ways[i] = ahead(to)
		for _, n := range ways[i] {
			passes[n]++
		}
	}
	for i, meets := range markMeetings(ways) {
		if to := targets[i]; meets && passes[to] > 1 {
			turns[i] = directly + to.name
		} else if meets {
			turns[i] = to.name
		}
	}
	return turns
}

// ahead lists the nodes, and all that they lead to unless a message fails.
func ahead(from ...*node) []*node {
	all, seen := slices.Clone(from), map[*node]bool{}
	for i := 0; i < len(all); i++ {
		for _, n := range slices.Concat(all[i].next...) {
			if !seen[n] {
				seen[n], all = true, append(all, n)
			}
		}
	}
	return all
}

func (g *graph) errorPaths() (starts []*node) {
	for _, n := range g.nodes {
		if n.onError != nil && !slices.Contains(starts, n.onError) {
			starts = append(starts, n.onError)
		}
	}
	return starts
}

// turning gives a copy's branch after a turn, which has no name if it needs none.
func turning(branch, turn string) string {
	if turn == "" {
		return branch
	}
	return join(branch, turnSeparator, turn)
}

// arriving gives the branch by which a sink knows a copy.
func (n *node) arriving(branch string) string {
	switch {
	case !n.sharesDestination:
		return ""
	case branch == "":
		return noTurn
	}
	return branch
}

// heir gives the branch of the one copy that passes all the nodes that an earlier one turned to, on its way to a sink's
// destination. That is the same copy, however the fan-outs around it were edited. With no such copy, the branch stays as it was.
func (g *graph) heir(earlier string, sink *node) string {
	heir, known := sink.heirs[earlier]
	if known {
		return heir
	}
	heir = earlier
	g.follow(earlier, "", sink, func(branch string, passes bool) {
		if passes {
			heir = branch
		}
	})
	candidate := heir
	g.follow(earlier, candidate, sink, func(branch string, passes bool) {
		if passes != (branch == candidate) { // a second heir, or another route that has the same branch
			heir = earlier
		}
	})
	sink.heirs[earlier] = heir
	return heir
}

// follow tells of the branches that arrive at a sink's destination, and whether they pass the turns. Each diamond
// doubles the paths, so of those that have strayed from the wanted branch, one stands for all.
func (g *graph) follow(turns, wanted string, sink *node, arrive func(branch string, passes bool)) {
	type place struct {
		*node
		turnsLeft string
		matched   int
	}
	var reach func(n *node, branch, turn, turnsLeft string)
	seen := map[place]bool{}
	reach = func(n *node, branch, turn, turnsLeft string) {
		if next, rest, _ := strings.Cut(turnsLeft, turnSeparator); next == n.name || next == turn {
			turnsLeft = rest
		}
		at := place{n, turnsLeft, -1}
		if branch = turning(branch, turn); strings.HasPrefix(wanted, branch) {
			at.matched = len(branch)
		}
		if seen[at] {
			return
		}
		if seen[at] = true; n.Sink != nil && n.overlaps(sink) {
			arrive(n.arriving(branch), turnsLeft == "")
		}
		for route, targets := range n.next {
			for i, to := range targets {
				reach(to, branch, n.turns[route][i], turnsLeft)
			}
		}
	}
	for _, n := range g.sources() {
		reach(n, "", "", turns)
	}
	for _, n := range g.errorPaths() {
		reach(n, "", afterFailure+n.name, turns)
	}
}
