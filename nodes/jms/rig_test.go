package jms

import (
	"encoding/json"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
	"flowbridge/schema"
)

var everyKind = []testbroker.Kind{testbroker.ActiveMQ5, testbroker.ActiveMQ6, testbroker.Artemis, testbroker.OpenMQ}

// quickJVM spares short tests the optimising compiler.
var quickJVM = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}

// A rig opens sources and sinks on one connection, and has the broker's own client at the far end.
type rig struct {
	*nodetest.Rig
	far      *testbroker.JMSClient
	settings *connectionSettings
	log      lockedText
}

type lockedText struct {
	sync.Mutex
	strings.Builder
}

func (l *lockedText) Write(text []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.Builder.Write(text)
}

func (l *lockedText) String() string {
	l.Lock()
	defer l.Unlock()
	return l.Builder.String()
}

func urlProperty(kind testbroker.Kind) string {
	if kind == testbroker.OpenMQ {
		return "imqAddressList"
	}
	return "brokerURL"
}

func newRig(t *testing.T, b *testbroker.Broker) *rig {
	p := b.Provider(t)
	r := &rig{far: b.JMS(t), settings: &connectionSettings{
		Factory: &factorySettings{Class: p.Factory, Properties: map[string]schema.Secret{urlProperty(b.Kind): schema.Secret(p.URL)}},
		Java:    javaSettings{Options: quickJVM},
	}}
	for _, jar := range p.Jars {
		r.settings.Jars = append(r.settings.Jars, schema.Path(jar))
	}
	r.Rig = nodetest.NewRig(t, &nodes.Connection{Name: "mq", Connector: &Connector, Username: testbroker.User, Password: testbroker.Password, Own: r.settings})
	r.Link.Log = slog.New(slog.NewTextHandler(&r.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	return r
}

func sharedRig(t *testing.T, kind testbroker.Kind) *rig { return newRig(t, testbroker.Shared(t, kind)) }

func onEach(t *testing.T, kinds []testbroker.Kind, test func(*rig)) {
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(sharedRig(t, kind))
		})
	}
}

// foreignRig reaches ActiveMQ through testdata/Foreign.java.
func foreignRig(t *testing.T) *rig { return rigWithFactory(t, testbroker.ActiveMQ6, "Foreign") }

// rigWithFactory takes its connection factory from testdata.
func rigWithFactory(t *testing.T, kind testbroker.Kind, class string) *rig {
	r := sharedRig(t, kind)
	classes, lib := t.TempDir(), t.TempDir()
	r.run("javac", "-cp", r.classPath(), "-d", classes, "testdata/"+class+".java")
	r.run("jar", "cf", filepath.Join(lib, "foreign.jar"), "-C", classes, ".")
	r.settings.Jars, r.settings.Factory.Class = append(r.settings.Jars, schema.Path(lib)), class
	return r
}

func (r *rig) classPath() string {
	l, err := r.settings.launch()
	testbroker.Must(r, err)
	return strings.Join(l.jars, string(os.PathListSeparator))
}

func (r *rig) run(program string, arguments ...string) {
	r.Helper()
	if out, err := exec.Command(program, arguments...).CombinedOutput(); err != nil {
		r.Fatalf("%s: %v\n%s", program, err, out)
	}
}

// viaJNDI swaps the factory class for the provider's own JNDI.
func (r *rig) viaJNDI(p testbroker.Provider) *jndiSettings {
	r.settings.Factory = nil
	r.settings.JNDI = &jndiSettings{ContextFactory: p.JNDI, URL: schema.Secret(p.URL), ConnectionFactory: "ConnectionFactory", Destinations: "jndi"}
	return r.settings.JNDI
}

// yaml gives the connection as a flow file would.
func (r *rig) yaml() string {
	properties := map[string]string{}
	for name, value := range r.settings.Factory.Properties {
		properties[name] = string(value)
	}
	text, err := json.Marshal(map[string]any{"username": testbroker.User, "password": testbroker.Password, "jms": map[string]any{
		"jars": r.settings.Jars, "java": map[string]any{"options": quickJVM},
		"factory": map[string]any{"class": r.settings.Factory.Class, "properties": properties},
	}})
	testbroker.Must(r, err)
	return string(text)
}

// Short names for what nearly every test uses.
var text, deliveries, queue = nodetest.Text, nodetest.Addressed, nodetest.Queue

// sendMixed sends the batches as one, and checks the verdicts.
func (r *rig) sendMixed(s nodes.Sink, verdicts string, batches ...[]nodes.Delivery) {
	r.Helper()
	batch := slices.Concat(batches...)
	r.Must(r.TrySend(s, batch))
	r.WantVerdicts(batch, verdicts)
}

// bodies lists what waits on a queue.
func (r *rig) bodies(queue string) (bodies []any) {
	for _, m := range r.far.Browse(testbroker.Queue(queue), 100) {
		bodies = append(bodies, m.Body)
	}
	return bodies
}

func (r *rig) awaitBodies(queue string, want ...any) {
	r.Helper()
	testbroker.Eventually(r, "the queue holds what it should", func() bool { return cmp.Equal(r.bodies(queue), want) })
}

func (r *rig) fill(queue string, bodies ...any) {
	var messages []testbroker.JMSMessage
	for _, body := range bodies {
		messages = append(messages, testbroker.JMSMessage{Body: body})
	}
	r.far.Send(testbroker.Queue(queue), messages...)
}

func expect[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
