package jms

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "flowbridge/internal/seeded"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
	"flowbridge/schema"
)

func TestEscapedNamesAreLegalAndComeBack(t *testing.T) {
	identifier := regexp.MustCompile(`^[\pL_$][\pL\p{Nd}_$]*$`)
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.OneOf(rapid.StringN(1, 12, -1), rapid.StringMatching(`(null|x)?[a-c0-9_.-]{1,4}`)).Draw(t, "name")
		if escaped := escapeName(name); !identifier.MatchString(escaped) || unescapeName(escaped) != name {
			t.Fatalf("%q became %q, and came back as %q", name, escaped, unescapeName(escaped))
		}
	})
	expect(t, "a name that only looks escaped", unescapeName("a_x41_"), "a_x41_")
}

func TestFramesSurviveStrayOutput(t *testing.T) {
	values := []any{"done", int64(7), []any{nil, true, float32(1.5), []byte{1}, map[string]any{"a": int16(-1)}}}
	content := appendValue(nil, values)
	frame := slices.Concat(order.AppendUint32(order.AppendUint32([]byte(frameMarker), uint32(len(content))), crc32.ChecksumIEEE(content)), content)

	var stray bytes.Buffer
	got, err := readFrame(bufio.NewReader(bytes.NewReader(slices.Concat([]byte("[gc] \xFBfr"), frame))), &stray)
	expect(t, "frame after stray output", []any{got, err, stray.String()}, []any{values, nil, "[gc] \xFBfr"})

	_, err = readFrame(bufio.NewReader(bytes.NewReader(slices.Insert(frame, len(frame)-3, []byte("[gc]")...))), &stray)
	if !errors.Is(err, errFrameDamaged) {
		t.Errorf("output within a frame gave %v", err)
	}
}

func TestSecretsAreFoundInSettings(t *testing.T) {
	secrets := secretsIn("p&ss w", map[string]schema.Secret{
		"url":                              "failover:(tcp://u:in%40url@host:1?trustStorePassword=param),tcp://other:2",
		"java.naming.security.credentials": "ldap-login",
		"channel":                          "APP.SVRCONN",
	})
	expect(t, "hidden", hide(secrets, "p&ss w p%26ss+w in@url in%40url param ldap-login APP.SVRCONN host:1"),
		strings.Repeat("***** ", 6)+"APP.SVRCONN host:1")
}

func TestJarsAreFilesFoldersOrGlobs(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "client 1.0")
	testbroker.Must(t, os.MkdirAll(filepath.Join(dir, "lib [x]"), 0o700))
	for _, name := range []string{"a.jar", "B.JAR", "._a.jar", "readme.txt", "lib [x]/c.jar"} {
		testbroker.Must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	for entry, want := range map[string]string{
		".": "B.JAR a.jar", "*.jar": "a.jar", "*": "B.JAR a.jar c.jar", "lib [x]": "c.jar", "lib [x]/c.jar": "c.jar", "missing": "",
	} {
		var names []string
		for _, jar := range jarsAt(filepath.Join(dir, entry)) {
			names = append(names, filepath.Base(jar))
		}
		expect(t, entry, strings.Join(names, " "), want)
	}
}

func TestMistakesInAFlow(t *testing.T) {
	const factory = "jms: {jars: lib, factory: F}"
	for _, c := range []struct{ connection, source, problem string }{
		{factory, "queue: q", ""},
		{"jms: {jars: [lib], jndi: {context_factory: C, url: 'tcp://a:1?reconnectAttempts=0'}}", "queue: q", ""},
		{"jms: {jars: lib}", "queue: q", "exactly one of jms.jndi and jms.factory"},
		{"jms: {jars: lib, factory: F, jndi: {context_factory: C}}", "queue: q", "exactly one of"},
		{"jms: {jars: lib, jndi: {context_factory: C, url: 'failover:(tcp://a:1)'}}", "queue: q", "reconnects unnoticed"},
		{"jms: {jars: lib, factory: {class: F, properties: {reconnectAttempts: -1}}}", "queue: q", "reconnects unnoticed"},
		{factory + ", tls: {}", "queue: q", "client's own settings"},
		{factory, "queue: q, durable: d", "no subscriptions"},
		{factory, "queue: q, declare: false", "JMS cannot declare"},
	} {
		_, err := nodetest.Load(t, nodes.Kinds{Connectors: []nodes.Connector{Connector}}, fmt.Sprintf(
			"delivery: exactly-once\nconnections: {a: {%s}, b: {%s}}\nnodes: [source: {connection: a, %s}, sink: {connection: b, queue: out}]",
			c.connection, factory, c.source))
		if c.problem == "" {
			testbroker.Must(t, err)
		} else {
			nodetest.ErrorSays(t, err, c.problem)
		}
	}
}
