package stomp

import (
	"context"
	"errors"
	"time"

	"flowbridge/internal/jmsrules"
	"flowbridge/internal/stompclient"
	"flowbridge/nodes"
)

const (
	// hiddenGroup selects the messages that have a group id, but not the stand-in that a sink adds to it.
	hiddenGroup = jmsrules.GroupID + " IS NOT NULL AND flowbridge_group_id IS NULL"
	// groupCheckPeriod spaces the checks, since each has the broker read another page of the queue into memory.
	groupCheckPeriod = 10 * time.Second
)

var errHiddenGroup = errors.New("this queue holds messages with a JMSXGroupID, which ActiveMQ never shows to STOMP; " +
	"use a jms or amqp10:// connection, or set stomp.drop_group_id to deliver them without it")

// checkNoGroups keeps a queue that uses message groups from losing them unnoticed. No
// frame shows the header, but a selector can ask for it.
func (s *source) checkNoGroups(ctx context.Context) error {
	if s.dialect != activeMQ || s.sub.DropGroupID || s.sub.Browse || s.from.Kind != nodes.Queue || time.Since(s.groupsChecked) < groupCheckPeriod {
		return nil
	}
	selector := hiddenGroup
	if s.sub.Selector != "" {
		selector += " AND (" + s.sub.Selector + ")"
	}
	var found []stompclient.Frame
	limited, cancel := context.WithTimeout(ctx, groupCheckPeriod/2)
	defer cancel()
	// A broker that will not be asked, for want of connections say, must not stop the flow.
	_ = s.aside(limited, func(ctx context.Context, conn *stompclient.Conn) (err error) {
		if err = s.browse(ctx, conn, selector); err == nil {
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
