package main

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"flowbridge/internal/job"
	"flowbridge/internal/message"
)

// labelFlags set the headers and properties of a message that is made on the command line.
type labelFlags struct{ headers, properties []string }

func (f *labelFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.headers, "header", nil, "set a header, as `NAME=VALUE`; may be repeated")
	cmd.Flags().StringArrayVar(&f.properties, "property", nil, "set a text property, as `NAME=VALUE`; may be repeated")
}

func (f *labelFlags) apply(m *message.Message) error {
	headers, err := assignments("header", f.headers)
	if err != nil {
		return err
	}
	properties, err := assignments("property", f.properties)
	if err != nil {
		return err
	}
	for name, value := range headers {
		header := message.HeaderNamed(name)
		if header == nil || header.ReadOnly {
			return job.Invalid("--header: `%s` is not a header that can be set; use --property for a name of your own", name)
		}
		if err := header.Set(m, value); err != nil {
			return job.Invalid("--header: %s %w", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		m.Properties = slices.DeleteFunc(m.Properties, func(p message.Property) bool { return p.Name == name })
		m.Properties = append(m.Properties, message.Property{Name: name, Value: properties[name]})
	}
	return nil
}
