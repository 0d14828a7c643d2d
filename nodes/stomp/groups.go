package stomp

import (
	"cmp"
	"context"
	"errors"
	"time"

	"flowbridge/internal/jmsrules"
	"flowbridge/internal/stompclient"
	"flowbridge/nodes"
)

// No frame from ActiveMQ shows a message's group id, but a selector can ask for it. So a queue's
// source leaves out the messages that would lose theirs, and stops when it learns of one.

const (
	// hiddenGroup selects the messages that have a group id, but not the stand-in that a sink adds to it.
	hiddenGroup   = jmsrules.GroupID + " IS NOT NULL AND flowbridge_group_id IS NULL"
	noHiddenGroup = "(" + jmsrules.GroupID + " IS NULL OR flowbridge_group_id IS NOT NULL)"
	// groupTrap is the id of the subscription that takes the first such message.
	groupTrap = "groups"
	// groupCheckPeriod spaces the checks, since each has the broker read another page of the queue into memory.
	groupCheckPeriod = 10 * time.Second
)

var errHiddenGroup = errors.New("this queue holds messages with a JMSXGroupID, which ActiveMQ never shows to STOMP; " +
	"use a jms or amqp10:// connection, or set stomp.drop_group_id to deliver them without it")

const groupLostOnTopic = "a message on this topic had a JMSXGroupID, which ActiveMQ never shows to STOMP, and was delivered without it; " +
	"use a jms or amqp10:// connection, or set stomp.drop_group_id"

func (s *source) trapsGroups() bool {
	return s.dialect == activeMQ && !s.sub.Temporary && !s.sub.DropGroupID && !s.sub.Browse
}

// guardsGroups is false on a topic, which would not keep what a selector leaves out.
func (s *source) guardsGroups() bool { return s.trapsGroups() && s.from.Kind == nodes.Queue }

func (sub *subscription) narrowedTo(selector string) string {
	if own := cmp.Or(sub.Headers["selector"], sub.Selector); own != "" {
		return selector + " AND (" + own + ")"
	}
	return selector
}

// addGroupTrap must precede the source's own subscription, so that its frame comes ahead of
// later messages. The lowest priority keeps it from being made the queue's exclusive consumer.
func (s *source) addGroupTrap(b *stompclient.Batch) error {
	if !s.trapsGroups() {
		return nil
	}
	ack := "auto" // on a topic the trap gets copies
	if s.guardsGroups() {
		ack = "client-individual"
	}
	return b.Add("SUBSCRIBE", true, header{Name: "id", Value: groupTrap}, header{Name: "destination", Value: s.address(s.from)},
		header{Name: "selector", Value: s.sub.narrowedTo(hiddenGroup)}, header{Name: "ack", Value: ack},
		header{Name: "activemq.prefetchSize", Value: "1"}, header{Name: "activemq.priority", Value: "-128"})
}

// checkNoGroups browses, which unlike the trap disturbs no order, and works where the queue has an exclusive consumer.
func (s *source) checkNoGroups(ctx context.Context) error {
	if !s.guardsGroups() || time.Since(s.groupsChecked) < groupCheckPeriod {
		return nil
	}
	var found []stompclient.Frame
	limited, cancel := context.WithTimeout(ctx, groupCheckPeriod/2)
	defer cancel()
	// A broker that will not be asked, for want of connections say, must not stop the flow.
	_ = s.aside(limited, func(ctx context.Context, conn *stompclient.Conn) (err error) {
		if err = s.browse(ctx, conn, s.sub.narrowedTo(hiddenGroup)); err == nil {
			found, err = conn.Take(ctx, nil, 1)
		}
		return err
	})
	switch {
	case len(found) > 0 && !endsBrowse(&found[0]):
		return nodes.Outage(errHiddenGroup)
	case ctx.Err() == nil:
		s.groupsChecked = time.Now()
	}
	return ctx.Err()
}
