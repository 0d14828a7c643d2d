package compat

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"flowbridge/engine"
	"flowbridge/internal/testbroker"
)

func TestTheStoreOpensWhole(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		s := newSite(t, release, "bridge.yaml")
		s.restore()
		s.sql("UPDATE notes SET content = '2020' || substr(content, 5) WHERE name LIKE 'in doubt since %'")
		s.Env = []string{"MENDED=yes"}
		s.Start()
		s.awaitState("failing", engine.Running, "")
		s.checkAudit()
		s.checkDeadLetters()
		s.checkParked()
		s.checkQueues()
		s.checkKeys()
		s.checkExactlyOnce()
		s.checkPositions()
		s.Stop()
	})
}

func (s *site) checkAudit() {
	s.contains(s.Command("audit", "--json"), `"pause"`, `"subscriber"`, "until the upgrade", "@127.0.0.1")
}

func (s *site) checkDeadLetters() {
	letters := s.Command("dead", "export", "--all")
	s.whole("dead letters", letters)
	s.contains(letters, `"node":"check"`, "no route", `"attempts":1`, `"vendor":{"local_id":`)
	s.Command("dead", "replay", "--all")
	s.whole("replayed", s.browse("failing.after", s.messageCount()))
	s.whole("delivered before the failure", s.browse("failing.before", 0))
}

func (s *site) checkParked() {
	var delivered []byte
	testbroker.Eventually(s.t, "the parked messages", func() bool {
		delivered, _ = os.ReadFile("blocked/stalled.jsonl")
		return strings.Count(string(delivered), "\n") >= s.messageCount()
	})
	s.whole("parked", string(delivered))
	s.awaitState("stalled", engine.Running, "")
	s.Command("queue", "send", "local", "stalled", "--topic", "--body", "last")
	before := s.browse("stalled.before", s.messageCount()+1)
	if all := bodies(s.t, before); slices.Index(all, "last") != s.messageCount() {
		s.t.Errorf("deliveries made before parking were repeated:\n%s", before)
	}
}

func (s *site) checkQueues() {
	s.whole("queued", s.browse("unread", 0))
	s.awaitState("subscriber", engine.Paused, "until the upgrade")
	s.Command("queue", "send", "local", "prices", "--topic", "--body", "last")
	s.Command("resume", "subscriber")
	all := slices.Collect(strings.Lines(s.browse("subscriber.after", s.messageCount()+1)))
	s.whole("subscribed", strings.Join(all[:len(all)-1], ""))
}

func (s *site) checkKeys() {
	s.send("deduped", "old", "new")
	s.holds("deduped.after", "old", "new")
}

func (s *site) checkExactlyOnce() {
	s.send("once", "old", "in doubt", "new")
	s.awaitState("once", engine.Paused, "messages sent around 2020-")
	s.Command("resume", "once")
	s.holds("once.after", "old", "in doubt", "new")
}

func (s *site) checkPositions() {
	followed, err := os.OpenFile("followed.txt", os.O_APPEND|os.O_WRONLY, 0)
	must(s.t, err)
	_, err = followed.WriteString("three\n")
	must(s.t, err)
	must(s.t, followed.Close())
	s.holds("followed.after", "one", "two", "three")

	s.awaitState("dropped", engine.Paused, "no route")
	s.Command("resume", "dropped")
	s.holds("dropped.after", "one", "two", "three")
}

func TestTheCheckpointIsStillHonoured(t *testing.T) {
	activemq := testbroker.Private(t, testbroker.ActiveMQ5, testbroker.Options{})
	client := activemq.JMS(t)
	eachRelease(t, func(t *testing.T, release string) {
		s := newSite(t, release, "checkpointed.yaml")
		s.restore()
		stateQueue := s.stateQueue()
		s.Env = []string{"ACTIVEMQ_URL=" + activemq.URL(testbroker.STOMP)}
		s.Start()
		s.awaitState("checkpointed", engine.Waiting, "waiting for the checkpoint")

		client.Send(stateQueue, testbroker.JMSMessage{Body: s.read("checkpoint.bin")})
		s.send("checkpointed", "old", "new")
		if got := client.Receive(testbroker.Queue("CHECKPOINTED")).Body; got != "new" {
			t.Errorf("the first delivery is %q, which the checkpoint lists", got)
		}
		s.Stop()
		client.Receive(stateQueue) // to leave it empty for the next release
	})
}

// An envelope keeps its parts as written, so that types, digits and order all count.
type envelope struct {
	Headers          map[string]json.RawMessage
	Properties, Body json.RawMessage
	Base64           string `json:"body_base64"`
}

func parse(t *testing.T, lines string) (all []envelope) {
	for line := range strings.Lines(lines) {
		var e envelope
		must(t, json.Unmarshal([]byte(line), &e))
		all = append(all, e)
	}
	return all
}

func bodies(t *testing.T, lines string) (all []string) {
	for _, e := range parse(t, lines) {
		all = append(all, strings.Trim(string(e.Body), `"`))
	}
	return all
}

func (s *site) messageCount() int { return strings.Count(string(s.read("messages.jsonl")), "\n") }

// whole fails unless the envelopes are the release's messages, once each and in order.
func (s *site) whole(what, envelopes string) {
	s.t.Helper()
	got := parse(s.t, envelopes)
	for _, e := range got {
		delete(e.Headers, "destination")
		delete(e.Headers, "delivery_count")
	}
	asText := cmp.Transformer("text", func(raw json.RawMessage) string { return string(raw) })
	if diff := cmp.Diff(parse(s.t, string(s.read("messages.jsonl"))), got, asText); diff != "" {
		s.t.Errorf("%s (-recorded +got):\n%s", what, diff)
	}
}

func (s *site) holds(queue string, want ...string) {
	s.t.Helper()
	if got := bodies(s.t, s.browse(queue, len(want))); !slices.Equal(got, want) {
		s.t.Errorf("%s holds %q, not %q", queue, got, want)
	}
}

func (s *site) contains(output string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			s.t.Errorf("there is no %s in:\n%s", part, output)
		}
	}
}
