package compat

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"flowbridge/engine"
	"flowbridge/internal/testbridge"
	"flowbridge/internal/testbroker"
)

var release = flag.String("release", "", "record the store of this `version` in testdata")

func TestRecord(t *testing.T) {
	if *release == "" {
		t.Skip("only for a new release")
	}
	activemq := testbroker.Private(t, testbroker.ActiveMQ5, testbroker.Options{})
	client := activemq.JMS(t)
	s := newSite(t, filepath.Join("testdata", *release), "bridge.yaml", "checkpointed.yaml")
	s.Env = []string{"ACTIVEMQ_URL=" + activemq.URL(testbroker.STOMP)}
	must(t, os.WriteFile("blocked", nil, 0o600))
	s.Start("--drain", "100ms")

	s.awaitState("subscriber", engine.Running, "")
	s.Command("pause", "subscriber", "--reason", "until the upgrade")
	s.awaitState("subscriber", engine.Paused, "")
	s.sendMessages("prices", "--topic")
	s.sendMessages("unread")
	s.sendMessages("failing")
	count := int64(s.messageCount())
	s.Await("failing", "to fail", func(f engine.FlowStatus) bool { return f.DeadLettered == count })
	s.Await("stalled", "to listen", func(f engine.FlowStatus) bool { return f.Nodes[0].State == engine.Running })
	s.sendMessages("stalled", "--topic") // which cannot redeliver, so the stop parks them
	s.browse("stalled.before", int(count))
	for _, flow := range []string{"deduped", "once"} {
		s.send(flow, "old")
		s.browse(flow+".after", 1)
	}
	s.send("checkpointed", "old")
	client.Receive(testbroker.Queue("CHECKPOINTED"))
	s.browse("followed.after", 2)
	s.awaitState("dropped", engine.Paused, "")
	s.Stop()

	// Only a crash leaves an exactly-once flow in doubt.
	s.Start()
	s.awaitState("checkpointed", engine.Running, "")
	s.send("once", "in doubt")
	s.browse("once.after", 2)
	s.Kill()

	checkpoint := client.Receive(s.stateQueue()).Body.([]byte)
	must(t, os.WriteFile(filepath.Join(s.release, "checkpoint.bin"), checkpoint, 0o666))
	must(t, os.RemoveAll(filepath.Join(s.release, "store.db")))
	s.sql("VACUUM INTO ?", filepath.Join(s.release, "store.db"))
}

func (s *site) sendMessages(to string, flags ...string) {
	binary, err := testbridge.Binary()
	must(s.t, err)
	send := exec.Command(binary, append([]string{"queue", "send", "local", to, "--format", "envelope", "--data", s.Data}, flags...)...)
	send.Stdin = bytes.NewReader(s.read("messages.jsonl"))
	if output, err := send.CombinedOutput(); err != nil {
		s.t.Fatalf("%v: %s", err, output)
	}
}
