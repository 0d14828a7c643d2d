package jms

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
	"flowbridge/schema"
)

// ownJVM keeps the rig out of the adapter that other tests share.
func (r *rig) ownJVM() {
	r.settings.Java.Properties = map[string]schema.Secret{"test": schema.Secret(testbroker.Name(r))}
}

// started lists the process ids of the adapters that the rig has started.
func (r *rig) started() (pids []int) {
	for _, match := range regexp.MustCompile(`pid=(\d+)`).FindAllStringSubmatch(r.log.String(), -1) {
		pid, _ := strconv.Atoi(match[1])
		pids = append(pids, pid)
	}
	return pids
}

func running(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestAdapterCompilesCleanlyForBothPackages(t *testing.T) {
	t.Parallel()
	for api, kind := range map[string]testbroker.Kind{"javax": testbroker.ActiveMQ5, "jakarta": testbroker.ActiveMQ6} {
		r, dir := sharedRig(t, kind), t.TempDir()
		source := filepath.Join(dir, "Adapter.java")
		testbroker.Must(t, os.WriteFile(source, []byte(adapterSource(api)), 0o600))
		// -path is about the manifests of the vendors' jars.
		r.run("javac", "--release", "11", "-Xlint:all,-path", "-Werror", "-cp", r.classPath(), source)
	}
}

func TestAKilledAdapterLosesNothing(t *testing.T) {
	t.Parallel()
	r, name := sharedRig(t, testbroker.ActiveMQ5), testbroker.Name(t)
	r.ownJVM()
	r.fill(name, "a", "b")
	first, sink := r.Source(queue(name)), r.Sink(queue(name))
	r.Ack(first, r.Receive(first, 2)[0])
	expect(t, "adapters for a source and a sink", len(r.started()), 1)
	pid := r.started()[0]
	for _, file := range []string{"cmdline", "environ"} {
		shown, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
		expect(t, "the password is in "+file, err != nil || strings.Contains(string(shown), testbroker.Password), false)
	}

	process, _ := os.FindProcess(pid)
	testbroker.Must(t, process.Kill())
	r.WantOutage(<-r.Lost, "adapter was killed")
	batch := deliveries(name, text("x"))
	_, err := sink.Send(r.Ctx, batch)
	r.WantOutage(err, "adapter was killed")
	expect(t, "verdict", batch[0].Verdict, nodes.InDoubt)

	again := r.Source(queue(name)).(*source)
	m := r.Receive(again, 1)[0].Message
	expect(t, "what comes again", []any{string(m.Body), m.Headers.Redelivered}, []any{"b", true})

	again.adapter.stopIfUnused()
	expect(t, "stopped while in use", again.life.Cause() != nil, false)
	_ = again.Close()
	testbroker.Eventually(t, "the unused adapter stops", func() bool {
		again.adapter.stopIfUnused()
		return !running(r.started()[1])
	})
}

func TestFlowsOnTheSameJarsShareOneJVM(t *testing.T) {
	t.Parallel()
	r := sharedRig(t, testbroker.ActiveMQ6)
	r.ownJVM()
	var flows sync.WaitGroup
	for range 20 {
		name := testbroker.Name(t)
		flows.Go(func() {
			_, sourceErr := r.OpenSource(queue(name))
			_, sinkErr := r.OpenSink(queue(name))
			r.Same("failures", errors.Join(sourceErr, sinkErr), nil)
		})
	}
	flows.Wait()
	r.Same("adapters", len(r.started()), 1)
}

func TestAdapterRunsWithAnyCollectorUntilItsInputEnds(t *testing.T) {
	t.Parallel()
	l, err := sharedRig(t, testbroker.ActiveMQ5).settings.launch()
	testbroker.Must(t, err)
	for _, l.options = range [][]string{{quickJVM[0]}, {quickJVM[0], "-XX:+UseG1GC"}} {
		cmd, err := l.command(t.TempDir())
		testbroker.Must(t, err)
		cmd.Stdin = strings.NewReader(string(encodeFrame())) // enough to start its threads
		testbroker.Must(t, cmd.Run())
	}
}

func TestWrongSettingsNameTheirCause(t *testing.T) {
	t.Parallel()
	b := testbroker.Shared(t, testbroker.ActiveMQ6)
	p, dir := b.Provider(t), t.TempDir()
	write := func(name, content string) schema.Path {
		testbroker.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		testbroker.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
		return schema.Path(filepath.Join(dir, name))
	}
	java, err := exec.LookPath("java")
	testbroker.Must(t, err)
	write("jre/bin/java", "#!/bin/sh\nexec "+java+" --limit-modules java.se \"$@\"\n")
	page := write("download.jar", "<html>404</html>")
	javax := schema.Path(testbroker.Shared(t, testbroker.ActiveMQ5).Provider(t).Jars[2])

	for want, spoil := range map[string]func(*rig){
		"cannot find Java":                     func(r *rig) { r.settings.Java.Home = schema.Path(dir) },
		"could not run the adapter":            func(r *rig) { r.settings.Java.Home = schema.Path(filepath.Join(dir, "jre")) },
		"there is no jar at":                   func(r *rig) { r.settings.Jars[0] = schema.Path(filepath.Join(dir, "lib/*.jar")) },
		"download.jar cannot be read as a jar": func(r *rig) { r.settings.Jars[0] = page },
		"neither javax.jms nor jakarta.jms":    func(r *rig) { r.settings.Jars = r.settings.Jars[:1] },
		"set jms.api":                          func(r *rig) { r.settings.Jars = append(r.settings.Jars, javax) },
		"a class is not in jms.jars":           func(r *rig) { r.settings.Factory.Class = "weblogic.jms.Factory" },
		"not a jakarta.jms.ConnectionFactory":  func(r *rig) { r.settings.Factory.Class = "java.lang.Object" },
		"has no property borkerURL":            func(r *rig) { r.settings.Factory.Properties["borkerURL"] = "x" },
		"cannot set closeTimeout":              func(r *rig) { r.settings.Factory.Properties["closeTimeout"] = "soon" },
		"check its name":                       func(r *rig) { r.viaJNDI(p).ContextFactory = "weblogic.jndi.WLInitialContextFactory" },
		`no connection factory named "jms/CF"`: func(r *rig) { r.viaJNDI(p).ConnectionFactory = "jms/CF" },
		`JNDI has no queue named "orders"`:     func(r *rig) { r.viaJNDI(p) },
		"not a queue":                          func(r *rig) { r.viaJNDI(p).Properties = map[string]schema.Secret{"topic.orders": "T"} },
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, b)
			spoil(r)
			_, err := r.OpenSink(queue("orders"))
			r.WantOutage(err, want)
		})
	}
}

func TestAWrongPasswordIsNamed(t *testing.T) {
	onEach(t, everyKind, func(r *rig) {
		r.Connection.Password = "wrong-s3cret"
		_, err := r.OpenSink(queue("orders"))
		r.WantOutage(err, "the login was refused")
	})
}

func TestDestinationsFromJNDIOrByName(t *testing.T) {
	t.Parallel()
	for _, kind := range everyKind[:3] {
		r, name := sharedRig(t, kind), testbroker.Name(t)
		jndi := r.viaJNDI(testbroker.Shared(t, kind).Provider(t))
		jndi.Properties = map[string]schema.Secret{"queue.Orders": schema.Secret(name)}
		r.Put("Orders", text("looked up"))
		r.sendMixed(r.Sink(queue(nodetest.Computed)), "R", deliveries(name, text("x")))
		jndi.Destinations = "name"
		r.Put(name, text("by name"))
		expect(t, "delivered", r.bodies(name), []any{"looked up", "by name"})
	}
}

func TestAProviderCannotShowSecrets(t *testing.T) {
	t.Setenv("MQ_PASSWORD", "environment-s3cret")
	r := foreignRig(t)
	r.Connection.Username = "quoted"
	r.settings.Factory.Properties["brokerURL"] += "?jms.password=url%2Ds3cret&jms.userName=u"
	r.settings.Java.Properties = map[string]schema.Secret{"store.name": "keys.jks", "store.password": "store-s3cret"}
	_, err := r.OpenSink(queue("orders"))
	r.WantOutage(err, "no entry with *****", "environment null", "store keys.jks locked by *****")
	r.Same("a secret shows", strings.Contains(err.Error(), "s3cret"), false)
	testbroker.Eventually(t, "its output is logged", func() bool {
		return strings.Contains(r.log.String(), "logging in with *****") && strings.Contains(r.log.String(), "past System.out: *****")
	})
}
