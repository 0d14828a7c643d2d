// Package file reads messages from a file, and writes them to files.
package file

import (
	"context"
	"path/filepath"

	"flowbridge/internal/disk"
	"flowbridge/internal/format"
	"flowbridge/nodes"
	"flowbridge/schema"
)

// Connector keeps in notes how far each source has come.
func Connector(notes disk.Notes) nodes.Connector {
	return nodes.Connector{
		Name: "file",
		Doc:  "As a source, reads or follows a file, and remembers its place. As a sink, appends to a file, and syncs it before a message counts as delivered.",
		Source: &nodes.Side[nodes.SourcePlan]{
			Settings: sourceSettings{},
			Example:  "source: {file: {path: app.log, follow: true}}",
			Honours:  []string{"format"},
			Plan:     func(load nodes.Load, e nodes.Endpoint) nodes.SourcePlan { return planSource(notes, load, e) },
		},
		Sink: &nodes.Side[nodes.SinkPlan]{
			Settings: sinkSettings{},
			Example:  "sink: {file: audit.jsonl, format: envelope}",
			Honours:  []string{"format"},
			Plan:     planSink,
		},
	}
}

type sinkSettings struct {
	Path      schema.Text `json:"path" short:"true" required:"true" example:"audit.jsonl" doc:"The file, which may be computed with {{ }}. A relative path starts at the flow file's folder. Missing folders are made."`
	Overwrite bool        `json:"overwrite" doc:"For the format whole: replace a file that is there. Without it, the message is refused."`
	format.Writing
}

func planSink(load nodes.Load, e nodes.Endpoint) nodes.SinkPlan {
	settings := e.Own.(*sinkSettings)
	setting, layout := settings.Path, format.ForSink(load, "file", e, settings.Writing)
	if settings.Overwrite && layout.Format != format.Whole {
		load.Problem("file.overwrite", "`overwrite` is only for whole files; other formats append", "add `format: whole` beside `file`")
	}
	name := load.Text(setting, guard)
	if name == nil {
		return nodes.SinkPlan{}
	}
	fixed, isFixed := name.Fixed()
	place := place{folder: filepath.Dir(setting.At.File), watched: load.Watched, computed: !isFixed}
	if _, err := place.resolve(fixed); isFixed && err != nil {
		load.ProblemAt(setting.At, err.Error(), "name a file that ends in .jsonl, or one in another folder")
	}
	return nodes.SinkPlan{Name: "file " + name.String(), Address: nodes.AddressOf(name), Open: func(context.Context, nodes.Link) (nodes.Sink, error) {
		if layout.Format == format.Whole {
			return wholeSink{place, settings.Overwrite}, nil
		}
		s := &sink{place: place, layout: layout, files: map[string]*appender{}}
		if isFixed {
			file, err := s.take(fixed)
			if err != nil {
				return nil, nodes.Outage(err)
			}
			s.keep(fixed, file)
		}
		return s, nil
	}}
}
