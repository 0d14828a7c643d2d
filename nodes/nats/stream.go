package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// duplicateWindow is for the streams that are declared here. The server's two
// minutes would pause an exactly-once flow after a short outage.
const duplicateWindow = 20 * time.Minute

// streamNames lists the streams that hold any subject of a pattern.
func (c *client) streamNames(ctx context.Context, pattern string) (names []string, err error) {
	list := c.js.StreamNames(ctx, jetstream.WithStreamListSubject(pattern))
	for name := range list.Name() {
		names = append(names, name)
	}
	return names, list.Err()
}

// findStream refuses a pattern of which a consumer would silently miss a part.
func (c *client) findStream(ctx context.Context, pattern string) (jetstream.Stream, error) {
	names, err := c.streamNames(ctx, pattern)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return nil, fmt.Errorf("JetStream is off, or not ready; a `topic` with no `durable` works without it: %w", err)
	case err != nil || len(names) == 0:
		return nil, fmt.Errorf("cannot find the stream that holds %s: %w", pattern, cmp.Or(err, error(jetstream.ErrStreamNotFound)))
	case len(names) > 1:
		return nil, fmt.Errorf("%s lies in several streams (%.200s), and a source reads one; give each a source of its own", pattern, strings.Join(names, ", "))
	}
	stream, err := c.js.Stream(ctx, names[0])
	if err != nil {
		return nil, err
	}
	// Its owner may have meant a stream to hold only some subjects. One that was declared here just came first.
	if held := stream.CachedInfo().Config.Subjects; len(held) == 1 && names[0] == nameFor(held[0]) && !covers(held[0], pattern) {
		return nil, fmt.Errorf("the stream %s holds only %s, and not all of %s; give it that subject instead", names[0], held[0], pattern)
	}
	return stream, nil
}

// ensureStream declares a stream that forgets a message once it has been consumed.
func (c *client) ensureStream(ctx context.Context, subject string, declare bool, retention jetstream.RetentionPolicy) (jetstream.Stream, error) {
	stream, err := c.findStream(ctx, subject)
	if !declare || !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	stream, err = c.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: nameFor(subject), Subjects: []string{subject}, Retention: retention, Discard: jetstream.DiscardNew, Duplicates: duplicateWindow,
	})
	if err != nil {
		return nil, fmt.Errorf("no stream holds %s, and none can be made: %w", subject, err)
	}
	return stream, nil
}
