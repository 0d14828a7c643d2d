package stomp

import (
	"context"
	"errors"
	"slices"
	"strings"

	"flowbridge/internal/stompclient"
	"flowbridge/nodes"
)

// lookUpsAtOnce keeps the selector within ActiveMQ's limit on a header.
const lookUpsAtOnce = 48

// lookUpMaps fills in the bodies of map messages, which ActiveMQ leaves out.
//
// A subscription can ask for them written out, but then the broker also tries
// that on object messages, and hangs up at each one whose class it does not
// trust. So empty frames are browsed on another connection, where that is harmless.
func (s *source) lookUpMaps(ctx context.Context) error {
	if s.dialect != activeMQ || s.sub.InlineMaps || s.from.Kind != nodes.Queue {
		return nil
	}
	var empty []*stompclient.Frame
	for i := range s.frames {
		if f := &s.frames[i]; s.bodyOf(f) == emptyBody && !endsBrowse(f) {
			empty = append(empty, f)
		}
	}
	for group := range slices.Chunk(empty, lookUpsAtOnce) {
		unseen, err := s.browseFor(ctx, group)
		for i := 0; err == nil && i < len(unseen); i++ {
			var unreadable []*stompclient.Frame
			if unreadable, err = s.browseFor(ctx, unseen[i:i+1]); len(unreadable) > 0 {
				fillIn(unseen[i], objectAsXML, nil)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// browseFor returns the frames that it had not come to when the broker hung up.
func (s *source) browseFor(ctx context.Context, frames []*stompclient.Frame) (unseen []*stompclient.Frame, err error) {
	frames = slices.Clone(frames)
	ids := make([]string, len(frames))
	for i, f := range frames {
		ids[i] = "'" + strings.ReplaceAll(f.Get("message-id"), "'", "''") + "'"
	}
	err = s.aside(ctx, func(ctx context.Context, conn *stompclient.Conn) error {
		err := s.browse(ctx, conn, "JMSMessageID IN ("+strings.Join(ids, ",")+")", header{Name: "transformation", Value: asXML})
		for err == nil && len(frames) > 0 {
			var found []stompclient.Frame
			if found, err = conn.Take(ctx, nil, 1); err != nil || endsBrowse(&found[0]) {
				break
			}
			frames = slices.DeleteFunc(frames, func(f *stompclient.Frame) bool {
				same := f.Get("message-id") == found[0].Get("message-id")
				if same {
					fillIn(f, found[0].Get("transformation"), found[0].Body)
				}
				return same
			})
		}
		if errors.Is(err, stompclient.ErrHungUp) {
			unseen, err = frames, nil
		}
		return err
	})
	return unseen, err
}

// browse has the source's queue shown on another connection, the messages that the source holds included.
func (s *source) browse(ctx context.Context, conn *stompclient.Conn, selector string, more ...header) error {
	return conn.Request(ctx, "SUBSCRIBE", append(more,
		header{Name: "id", Value: "1"}, header{Name: "destination", Value: s.address(s.from)},
		header{Name: "browser", Value: "true"}, header{Name: "selector", Value: selector})...)
}

func endsBrowse(f *stompclient.Frame) bool {
	return f.Get("browser") == "end" && f.Get("message-id") == "0"
}

// fillIn makes a frame look as if its subscription had asked for XML.
func fillIn(f *stompclient.Frame, transformation string, body []byte) {
	f.Headers = slices.DeleteFunc(f.Headers, func(h header) bool { return h.Name == "transformation" })
	f.Headers, f.Body = append(f.Headers, header{Name: "transformation", Value: transformation}), body
}
