package main

import (
	"encoding/json"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"flowbridge/flows"
	"flowbridge/internal/message"
	"flowbridge/internal/snapshot"
	"flowbridge/schema"
)

// sampleFlags describe one message on the command line.
type sampleFlags struct {
	body, bodyFile, envelopeFile string
	labels                       labelFlags
}

func (f *sampleFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.body, "body", "", "the message's body, as `text`")
	cmd.Flags().StringVar(&f.bodyFile, "body-file", "", "a `file` that holds the body, or - for standard input")
	cmd.Flags().StringVar(&f.envelopeFile, "message", "", "a `file` that holds the message as a JSON or YAML envelope, or -")
	f.labels.addTo(cmd)
	cmd.MarkFlagsMutuallyExclusive("body", "body-file", "message")
}

func (f *sampleFlags) message(cmd *cobra.Command) (m *message.Message, err error) {
	switch given := cmd.Flags().Changed; {
	case given("message"):
		m, err = sampleEnvelope(f.envelopeFile)
	case given("body-file"):
		m, err = sampleBody(f.bodyFile)
	case given("body"):
		m = &message.Message{BodyType: message.Text, Body: []byte(f.body)}
	default:
		m = &message.Message{BodyType: message.None}
	}
	if err != nil {
		return nil, err
	}
	if err := f.labels.apply(m); err != nil {
		return nil, usageError{err}
	}
	return m, nil
}

func readSample(path string) ([]byte, error) {
	if path != "-" {
		return schema.ReadFile(path)
	}
	return schema.Read(os.Stdin)
}

func sampleBody(path string) (*message.Message, error) {
	content, err := readSample(path)
	if err != nil {
		return nil, err
	}
	if text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content); err == nil && utf8.Valid(text) {
		return &message.Message{BodyType: message.Text, Body: text}, nil
	}
	return &message.Message{BodyType: message.Bytes, Body: content}, nil
}

func sampleEnvelope(path string) (*message.Message, error) {
	content, err := readSample(path)
	if err != nil {
		return nil, err
	}
	if path == "-" && json.Valid([]byte(schema.PlainText(content))) {
		path = "stdin.json"
	} else if path == "-" {
		path = "stdin"
	}
	m, mistakes := snapshot.Parse(path, content)
	if mistakes != nil {
		printProblems(os.Stderr, flows.Explain(path, content, mistakes))
		return nil, errReported
	}
	return m, nil
}
