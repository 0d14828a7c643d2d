package engine_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/message"
	_ "flowbridge/internal/seeded"
	"flowbridge/nodes"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.checks", "300") // the command line may still override it
	os.Exit(m.Run())
}

// A shape is a random graph, which the test both plans and interprets by itself.
type shape struct {
	id, kind string
	every    int
	target   string
	then     flows.Action
	next     []*shape
}

func (s *shape) watches() bool {
	return s.kind == "watch" || slices.ContainsFunc(s.next, (*shape).watches)
}

var targetNames = []string{"a", "b", "c"}

func drawShape(t *rapid.T, depth int, all *[]*shape) *shape {
	kinds := []string{"sink", "map", "filter", "fail", "split", "gate", "watch", "pause", "fan", "fan", "route", "join"}
	if depth == 0 {
		kinds = []string{"sink"}
	}
	s := &shape{
		kind:  rapid.SampledFrom(kinds).Draw(t, "kind"),
		every: rapid.IntRange(2, 5).Draw(t, "every"),
		then:  rapid.SampledFrom([]flows.Action{flows.DeadLetter, flows.Drop, flows.Forward}).Draw(t, "then"),
	}
	switch s.kind {
	case "join":
		// Only finished shapes are listed, so this makes no cycle. Copies that met at a watch would be twins.
		if joinable := slices.DeleteFunc(slices.Clone(*all), (*shape).watches); len(joinable) > 0 {
			return rapid.SampledFrom(joinable).Draw(t, "joined")
		}
		return drawShape(t, 0, all)
	case "sink":
		s.target = rapid.SampledFrom(targetNames).Draw(t, "target")
	case "fan", "route":
		s.next = []*shape{drawShape(t, depth-1, all), drawShape(t, depth-1, all)}
		if s.kind == "fan" && s.next[0] == s.next[1] {
			s.next = s.next[:1]
		}
	default:
		s.next = []*shape{drawShape(t, depth-1, all)}
	}
	s.id = fmt.Sprint(s.kind, len(*all))
	*all = append(*all, s)
	return s
}

// A fate is where one message should end: bodies by target, and maybe a dead letter.
type fate struct {
	bodies          map[string][]string
	dead, forwarded bool
}

func (m *model) fateOf(id int) fate {
	f := fate{bodies: map[string][]string{}}
	m.interpret(m.root, id, strconv.Itoa(id), &f)
	if f.forwarded {
		f.bodies["errors"] = []string{strconv.Itoa(id)}
	}
	return f
}

func (m *model) interpret(s *shape, id int, body string, f *fate) {
	hit := id%s.every == 0
	switch {
	case s.kind == "fail" && hit, s.kind == "sink" && m.alwaysRefused(s.target, id):
		f.dead, f.forwarded = f.dead || s.then == flows.DeadLetter, f.forwarded || s.then == flows.Forward
	case s.kind == "filter" && hit:
	case s.kind == "sink":
		f.bodies[s.target] = append(f.bodies[s.target], body)
	case s.kind == "route":
		m.interpret(s.next[min(id%s.every, 1)], id, body, f)
	case s.kind == "split":
		m.interpret(s.next[0], id, body+"#1", f)
		m.interpret(s.next[0], id, body+"#2", f)
	default:
		for _, next := range s.next {
			m.interpret(next, id, body+map[string]string{"map": "/" + s.id, "gate": "~", "watch": "^"}[s.kind], f)
		}
	}
}

type model struct {
	*world
	engine   *engine.Engine
	root     *shape
	delivery flows.Guarantee
	window   int
	strict   bool
	inOrder  bool
	refusals bool
	versions map[string]int
	// remembers, if set, makes each sink a detector.
	remembers int
	// second is a source that feeds the same graph, with ids from secondBase up.
	second *world
	// paused holds the bodies that have paused the flow once, and keys those that a watch saw delivered.
	paused, keys map[string]bool
	replaying    sync.WaitGroup
	replayBusy   atomic.Bool
	// mayRepeat and mayReorder are set by the events that the contract lets do so.
	mayRepeat, mayReorder bool
}

func (m *model) alwaysRefused(target string, id int) bool {
	return m.refusals && target == "b" && id%7 == 0
}

func (m *model) node(s *shape, made map[*shape]*flows.Node, errorSink *flows.Node) *flows.Node {
	if made[s] != nil {
		return made[s]
	}
	var next []*flows.Node
	for _, child := range s.next {
		next = append(next, m.node(child, made, errorSink))
	}
	n := step(s.id, func(in *message.Message) (nodes.Result, error) {
		switch hit := idOf(in)%s.every == 0; {
		case s.kind == "filter" && hit:
			return nodes.Result{}, nil
		case s.kind == "fail" && hit:
			return nodes.Result{}, errors.New("no good")
		case s.kind == "pause" && hit && m.firstTime(s.id+" "+string(in.Body)):
			return nodes.Result{}, errors.New("not yet")
		case s.kind == "route":
			return nodes.Result{Message: in, Route: min(idOf(in)%s.every, 1)}, nil
		case s.kind == "split":
			return nodes.Result{Parts: []*message.Message{marked(in, "#1"), marked(in, "#2")}}, nil
		case s.kind == "map":
			in = marked(in, "/"+s.id)
		}
		return nodes.Result{Message: in}, nil
	}, next...)
	switch s.kind {
	case "split":
		n.Step = sequential{n.Step}
	case "route":
		n.To = [][]*flows.Node{next[:1], next[1:]}
	case "gate":
		n = gate(s.id, slowGate{time.Duration(s.every) * 10 * time.Millisecond}, next...)
	case "watch":
		n = gate(s.id, nil, next...)
		n.Fingerprint = fmt.Sprint(s.id, m.versions["watch"])
		n.Gate.Open = m.watcher(s)
	case "sink":
		n = m.sinkNode(s.id, s.target)
		n.Fingerprint = fmt.Sprint(s.target, m.versions[s.target])
		if m.remembers > 0 {
			wrapSink(n.Sink, func(s nodes.Sink) nodes.Sink { return detector{s, m.remembers} })
		}
	}
	n.OnError = flows.OnError{Retry: []time.Duration{time.Second, 2 * time.Second, time.Second}, Then: s.then}
	if s.then == flows.Forward {
		n.OnError.To = errorSink
	}
	if s.kind == "pause" {
		n.OnError = flows.OnError{Then: flows.Pause}
	}
	made[s] = n
	return n
}

type sequential struct{ nodes.Step }

func (sequential) Sequential() {}
func (sequential) Splits()     {}

// A detector drops repeats, and says that it remembers so few that parts must wait for room.
type detector struct {
	nodes.Sink
	ids int
}

func (d detector) Remembers() (int, time.Duration) { return d.ids, 0 }

func (m *model) apply() {
	plan := m.plan(m.node(m.root, map[*shape]*flows.Node{}, m.sinkNode("errors", "errors")))
	plan.Delivery, plan.Window, plan.StrictOrder = m.delivery, m.window, m.strict
	plan.Nodes[0].Fingerprint = fmt.Sprint("in", m.versions["source"])
	plan.Nodes[0].Source.AcksInOrder = m.inOrder
	if m.second != nil {
		other := m.second.plan(plan.Nodes[0].To[0]...).Nodes[0]
		other.ID, other.Fingerprint, other.Source.Name = "second", "second", "fake queue second"
		plan.Nodes = append(plan.Nodes, other)
	}
	m.engine.Apply([]*flows.Flow{plan})
}

// missing names a place where a message should be by now and is not. The world is locked.
func (m *model) missing(id int) string {
	f := m.fateOf(id)
	for target, bodies := range f.bodies {
		for _, body := range bodies {
			if occurrences(m.target(target).got, body) < occurrences(bodies, body) {
				return fmt.Sprintf("%s is not at %s", body, target)
			}
		}
	}
	if f.dead && m.lettersOf(id) == 0 {
		return fmt.Sprintf("%d has no dead letter", id)
	}
	return ""
}

func (m *model) lettersOf(id int) (count int) {
	for _, letter := range m.dead {
		if idOf(letter.Message) == id {
			count++
		}
	}
	return count
}

func occurrences(bodies []string, body string) (count int) {
	for _, other := range bodies {
		if other == body {
			count++
		}
	}
	return count
}

func (m *model) checkAck(id int) {
	for _, held := range m.parked {
		if idOf(held.Message) == id {
			return
		}
	}
	if gap := m.missing(id); gap != "" && m.delivery != flows.AtMostOnce {
		m.faultf("acknowledged early: %s", gap)
	}
}

func (m *model) noteRetries() {
	for _, status := range m.engine.Status() {
		for _, n := range status.Nodes {
			m.do(func() { m.mayReorder = m.mayReorder || n.Retried > 0 && !m.strict })
		}
	}
}

func (m *model) act(t *rapid.T) {
	ctx, name := context.Background(), rapid.SampledFrom(targetNames).Draw(t, "at")
	event := rapid.SampledFrom([]string{
		"replay", "reload window", "reload watch", "publish", "publish", "publish", "reload steps", "reload sink", "reload source", "pause", "resume", "resume some",
		"sink down", "sink full", "store down", "heal", "heal", "sink cut", "sink mute", "source down", "reply lost", "restart", "crash",
	}).Draw(t, "event")
	switch event {
	case "publish":
		m.publish(rapid.IntRange(1, 30).Draw(t, "count"))
		if m.second != nil {
			m.second.publish(rapid.IntRange(0, 10).Draw(t, "second count"))
		}
	case "reload steps", "reload sink", "reload source", "reload watch":
		m.versions[map[string]string{"reload sink": name, "reload source": "source", "reload watch": "watch"}[event]]++
		m.apply()
	case "reload window":
		m.window++
		m.apply()
	case "replay":
		m.replay()
	case "pause":
		_ = m.engine.Pause(ctx, "test", "by the test") // it fails while the store is down
	case "resume", "resume some":
		_ = m.engine.Resume(ctx, "test", map[string]int{"resume some": 3}[event])
	case "heal":
		m.heal()
	case "restart", "crash":
		m.noteRetries()
		if event == "crash" {
			m.crash()
			if m.second != nil {
				m.second.crash()
			}
		}
		m.engine.Stop()
		m.replaying.Wait()
		m.engine, m.mayRepeat = m.start(engine.Options{}), true
		m.apply()
	default:
		m.do(func() { m.harm(event, m.target(name)) })
	}
}

func (m *model) harm(event string, t *target) {
	switch event {
	case "sink full":
		t.full, m.mayReorder = true, m.mayReorder || !m.strict
		return
	case "sink down", "sink cut":
		t.down = t.down || event == "sink down"
		t.cut()
	case "sink mute":
		t.mute = true
	case "reply lost":
		t.loseReply = true
	case "store down":
		m.storeDown = errors.New("disk I/O error")
	case "source down":
		m.sourceDown = true
		m.cutSource()
	}
	m.mayRepeat = true
}

func (m *model) heal() {
	m.do(func() {
		m.sourceDown, m.storeDown = false, nil
		for _, t := range m.targets {
			t.down, t.full, t.mute = false, false, false
		}
	})
}

func TestEveryMessageEndsExactlyWhereItShould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, runModel) })
}

const maxEvents = 25

func runModel(t *rapid.T) {
	m := &model{
		world:    newWorld(),
		root:     drawShape(t, 4, new([]*shape)),
		delivery: rapid.SampledFrom([]flows.Guarantee{flows.AtLeastOnce, flows.AtLeastOnce, flows.ExactlyOnce, flows.AtMostOnce}).Draw(t, "delivery"),
		window:   rapid.SampledFrom([]int{1, 8, 50}).Draw(t, "window"),
		strict:   rapid.Bool().Draw(t, "strict"),
		inOrder:  rapid.Bool().Draw(t, "acks in order"),
		refusals: rapid.Bool().Draw(t, "refusals"),
		versions: map[string]int{}, paused: map[string]bool{}, keys: map[string]bool{},
	}
	if rapid.Bool().Draw(t, "detects duplicates") {
		m.remembers = 4 * (m.window + maxEvents)
	}
	if rapid.Bool().Draw(t, "second source") {
		m.second = newWorld()
		m.second.taken = secondBase
		m.second.onAck = func(id int) { m.do(func() { m.checkAck(id) }) }
	}
	m.onAck = m.checkAck
	for i, name := range targetNames {
		m.target(name).ids = map[string]bool{}
		m.target(name).delay = time.Duration(1+i*7) * time.Millisecond
		m.target(name).verdict = func(id, attempt int) error {
			late := m.refusals && id%5 == 0 && attempt == 1
			m.mayReorder = m.mayReorder || late && !m.strict
			if late || m.alwaysRefused(name, id) {
				return nodes.Refusal(errors.New("refused"))
			}
			return nil
		}
	}
	m.engine = m.start(engine.Options{})
	defer func() { m.engine.Stop() }()
	m.apply()
	m.publish(10)
	pauses := []time.Duration{0, time.Millisecond, 5 * time.Millisecond, 40 * time.Millisecond, time.Second, 10 * time.Second, 70 * time.Second}
	for range rapid.IntRange(0, maxEvents).Draw(t, "events") {
		time.Sleep(rapid.SampledFrom(pauses).Draw(t, "after"))
		m.act(t)
	}
	m.heal()
	for paused := true; paused; m.do(func() { paused = m.pauses["test"] != "" }) {
		if err := m.engine.Resume(context.Background(), "test", 0); err != nil {
			t.Fatal(err)
		}
		time.Sleep(3 * time.Hour)
	}
	// The sources are judged first, since asking for the status would wake a flow that hangs.
	ids := judgeSource(t, m.world, 0)
	if m.second != nil {
		ids = append(ids, judgeSource(t, m.second, secondBase)...)
	}
	if status := m.engine.Status()[0]; status.State != engine.Running || status.InFlight != 0 {
		t.Fatalf("the flow did not come to rest: %+v", status)
	}
	m.noteRetries()
	m.do(func() { m.judgeEnd(ids) })
	if len(m.faults) > 0 {
		t.Fatal(strings.Join(m.faults[:min(len(m.faults), 5)], "\n"))
	}
}

// judgeSource gives the ids that a source has had.
func judgeSource(t *rapid.T, w *world, base int) (ids []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id := base + 1; id <= w.taken; id++ {
		ids = append(ids, id)
	}
	if len(w.ready)+len(w.parked)+len(w.faults) > 0 || len(w.acked) != len(ids) {
		t.Fatalf("%v are left in the source, %d parked, %d of %d acknowledged; faults: %q", w.ready, len(w.parked), len(w.acked), len(ids), w.faults)
	}
	return ids
}

func (m *model) judgeEnd(ids []int) {
	wanted := map[string][]string{}
	for _, id := range ids {
		f := m.fateOf(id)
		for target, bodies := range f.bodies {
			wanted[target] = append(wanted[target], bodies...)
		}
		if gap := m.missing(id); gap != "" && (m.delivery != flows.AtMostOnce || !m.mayRepeat) {
			m.faultf("lost: %s", gap)
		}
		if letters := m.lettersOf(id); letters > 0 && !f.dead || letters > 1 && !m.mayRepeat {
			m.faultf("%d has %d dead letters", id, letters)
		}
	}
	for name, t := range m.targets {
		last := map[string]int{}
		for i, body := range t.got {
			times, due := occurrences(t.got, body), occurrences(wanted[name], body)
			if due == 0 || times > due && (!m.mayRepeat || m.delivery != flows.AtLeastOnce) {
				m.faultf("%s is at %s %d times, not %d", body, name, times, due)
			}
			path := strings.TrimLeft(body, "0123456789")
			id, _ := strconv.Atoi(strings.TrimSuffix(body, path))
			path += strconv.Itoa(id / secondBase)
			if !slices.Contains(t.got[:i], body) && name != "errors" && due == 1 {
				if id < last[path] && !m.mayReorder && m.onePath(name) {
					m.faultf("%s came to %s after %d", body, name, last[path])
				}
				last[path] = id
			}
		}
	}
}

// onePath tells whether one sink alone writes to a target, so that its order is that sink's.
func (m *model) onePath(target string) bool {
	var count func(*shape) int
	count = func(s *shape) (paths int) {
		for _, next := range s.next {
			paths += count(next)
		}
		if s.target == target {
			return 1
		}
		return paths
	}
	return count(m.root) == 1
}
