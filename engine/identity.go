package engine

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"time"

	"flowbridge/flows"
)

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// identity names a source, or a sink and its checkpoint's queue. It goes by the
// destination, since a node's id may shift with an edit.
func (f *flow) identity(of *node) string {
	describe := func(n *node) (role, name string) {
		switch {
		case n.Source != nil:
			return "source", n.Source.Name
		case n.Sink != nil:
			return "state", n.Sink.Name
		}
		return "", ""
	}
	role, name := describe(of)
	twins := 0
	for _, n := range f.nodes {
		if n == of {
			break
		}
		if itsRole, itsName := describe(n); itsRole == role && itsName == name {
			twins++
		}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%d", f.name, name, twins))
	return fmt.Sprintf("flowbridge.%s.%.20s.%x", role, unsafeInName.ReplaceAllString(f.name, "_"), sum[:4])
}

// sourceIdentity is particular to the instance, so that others may share the queue,
// unless exactly-once rules that out.
func (f *flow) sourceIdentity(source *node) string {
	switch instance := f.engine.options.Instance; {
	case f.plan.Delivery == flows.ExactlyOnce:
		return f.identity(source)
	case instance != "":
		return f.identity(source) + "." + instance
	}
	return ""
}

// requeueTime is for a broker that frees a dead connection's identity before it has
// put that connection's messages back, as Artemis does over AMQP 1.0. It is a margin, not a bound.
const requeueTime = time.Second

// requeuedBy is when a session that has just opened may first ask for messages.
func (in *inlet) requeuedBy() time.Time {
	switch e := in.flow.engine; {
	case in.node.Connection == nil:
	case in.problem != nil:
		return in.flow.now.Add(requeueTime)
	case e.options.Crashed:
		return e.startedAt.Add(requeueTime)
	}
	return time.Time{}
}
