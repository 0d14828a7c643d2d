package stomp

import (
	"testing"

	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
)

func TestAGroupIDThatActiveMQHidesStopsTheSource(t *testing.T) {
	onEach(t, activeMQs, func(r *rig) {
		name, marked := r.name(), text("marked")
		marked.Headers.GroupID = "desk"
		r.Put(name, marked)
		r.Same("a sink's own", r.drain(name)[0].Message.Headers.GroupID, "desk")

		r.broker.JMS(r).Send(testbroker.Queue(name), testbroker.JMSMessage{Body: "plain", Type: "a"},
			testbroker.JMSMessage{Body: "grouped", Type: "b", Properties: map[string]any{"JMSXGroupID": "desk"}})
		e := queueNamed(name)
		s := r.Source(e)
		_, err := s.Receive(r.Ctx, make([]nodes.Received, 0, 2))
		r.WantOutage(err, "JMSXGroupID", "drop_group_id")
		r.Must(s.Close())

		e.Selector = "JMSType = 'a'"
		s = r.Source(e)
		plain := r.Receive(s, 1)
		r.WantBodies(plain, "plain")
		r.Ack(s, plain...)
		r.Must(s.Close())

		e.Selector, e.Own = "", &SourceSettings{DropGroupID: true}
		r.WantBodies(r.Receive(r.Source(e), 1), "grouped")
	})
}

func TestAGroupedMessageBetweenTwoChecksIsNeitherDeliveredNorOvertaken(t *testing.T) {
	onEach(t, activeMQs, func(r *rig) {
		name, jms := r.name(), r.broker.JMS(r)
		r.Put(name, text("before"))
		s := r.Source(queueNamed(name))
		r.Ack(s, r.Receive(s, 1)...)
		jms.Send(testbroker.Queue(name),
			testbroker.JMSMessage{Body: "grouped", Properties: map[string]any{"JMSXGroupID": "desk"}}, testbroker.JMSMessage{Body: "after"})
		_, err := s.Receive(r.Ctx, make([]nodes.Received, 0, 2))
		r.WantOutage(err, "JMSXGroupID")
		r.Must(s.Close())
		r.Same("left behind", jms.Receive(testbroker.Queue(name)).Body, "grouped")
	})
}

func TestASelectorAmongTheHeadersLetsNoGroupedMessageThrough(t *testing.T) {
	onEach(t, activeMQs, func(r *rig) {
		name, jms, grouped := r.name(), r.broker.JMS(r), map[string]any{"JMSXGroupID": "desk"}
		jms.Send(testbroker.Queue(name), testbroker.JMSMessage{Body: "mine", Type: "a"})
		e := queueNamed(name)
		e.Own = &SourceSettings{Headers: map[string]string{"selector": "JMSType = 'a'"}}
		s := r.Source(e)
		r.Ack(s, r.Receive(s, 1)...)
		jms.Send(testbroker.Queue(name), testbroker.JMSMessage{Body: "grouped", Type: "a", Properties: grouped})
		_, err := s.Receive(r.Ctx, make([]nodes.Received, 0, 1))
		r.WantOutage(err, "JMSXGroupID")
	})
}

func TestAGroupIDThatIsLostOnATopicIsReported(t *testing.T) {
	onEach(t, activeMQs, func(r *rig) {
		name, jms := r.name(), r.broker.JMS(r)
		s := r.Source(topicNamed(name))
		grouped := testbroker.JMSMessage{Body: "grouped", Properties: map[string]any{"JMSXGroupID": "desk"}}
		jms.Send(testbroker.Topic(name), testbroker.JMSMessage{Body: "before"})
		r.WantBodies(r.Receive(s, 1), "before")
		r.Same("notices", len(r.Noticed()), 0)
		jms.Send(testbroker.Topic(name), grouped, testbroker.JMSMessage{Body: "after"})
		r.WantBodies(r.Receive(s, 2), "grouped after")
		r.Same("notices", r.Noticed(), []string{groupLostOnTopic})
	})
}
