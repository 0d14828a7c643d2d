package file

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"flowbridge/internal/disk"
	"flowbridge/internal/format"
	"flowbridge/nodes"
)

// A wholeSink gives each message a file to itself.
type wholeSink struct {
	place
	overwrite bool
}

// A draft is a delivery's file, before it has its name.
type draft struct {
	*disk.Draft
	delivery *nodes.Delivery
	path     string
	content  []byte
}

// Send syncs several files at once, and then names them in order.
func (s wholeSink) Send(ctx context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var drafts []draft
	var syncs errgroup.Group
	var err error
	for i := 0; i < min(len(batch), syncsAtOnce) && err == nil; i++ {
		d := draft{delivery: &batch[i]}
		if err = s.blame(s.write(&d), d.delivery); d.Draft != nil {
			defer d.Discard()
			drafts = append(drafts, d)
			syncs.Go(d.Sync)
		}
	}
	if err := cmp.Or(err, syncs.Wait()); err != nil {
		return nil, nodes.Outage(err)
	}
	folders := map[string]bool{}
	for _, d := range drafts {
		if err := s.blame(s.publish(d), d.delivery); err != nil {
			return nil, nodes.Outage(err)
		}
		folders[filepath.Dir(d.path)] = true
	}
	for folder := range folders {
		disk.SyncFolder(folder)
	}
	for _, d := range drafts {
		format.Written(d.delivery)
	}
	return nil, nil
}

func (s wholeSink) write(d *draft) (err error) {
	if d.content, err = d.delivery.Message.Payload(); err != nil {
		d.delivery.Fail(nodes.BadMessage(err))
		return nil
	}
	if d.path, err = s.resolve(d.delivery.Address.Name); err != nil {
		return err
	}
	if err = disk.MakeFolder(filepath.Dir(d.path)); err != nil {
		return err
	}
	d.Draft, err = disk.NewDraft(d.path, bytes.NewReader(d.content))
	return err
}

func (s wholeSink) publish(d draft) error {
	turn := turnOf(d.path)
	turn.Lock()
	defer turn.Unlock()
	// The same content is most likely the same message, sent again after a crash.
	if info, err := os.Lstat(d.path); err == nil && (!info.Mode().IsRegular() || !s.overwrite && !hasContent(d.path, info.Size(), d.content)) {
		d.delivery.Fail(nodes.Refusal(fmt.Errorf("%q is there already; give each message a path of its own with {{ }}, or set `overwrite`", d.path)))
		return nil
	}
	return d.Publish()
}

func hasContent(path string, size int64, want []byte) bool {
	if size != int64(len(want)) {
		return false
	}
	content, err := os.ReadFile(path)
	return err == nil && bytes.Equal(content, want)
}

func (wholeSink) Close() error { return nil }
