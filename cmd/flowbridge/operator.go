package main

import (
	"bufio"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"flowbridge/internal/admin"
	"flowbridge/internal/job"
	"flowbridge/internal/store"
)

func operatorCommands() []*cobra.Command {
	var commands []*cobra.Command
	for _, build := range []func(*operator) *cobra.Command{
		statusCommand, pauseCommand, resumeCommand, tapCommand, deadCommand, queueCommand, unsubscribeCommand, auditCommand,
	} {
		o := &operator{out: screen{bufio.NewWriter(os.Stdout)}}
		cmd := build(o)
		dataFlag(cmd, &o.data)
		if name := cmd.Name(); name == "dead" || name == "audit" { // the others need an engine
			o.shared.addTo(cmd)
		}
		cmd.PersistentFlags().StringVar(&o.address, "admin", "", "the `URL` of an engine elsewhere, whose token is in "+admin.TokenVariable)
		commands = append(commands, cmd)
	}
	return append(commands, storeCommand())
}

// An operator is what an operator's command works with.
type operator struct {
	data, address string
	shared        sharedStore
	client        *admin.Client
	out           screen
}

// toEngine needs a running engine.
func (o *operator) toEngine() (*admin.Client, error) {
	return admin.Connect(o.data, o.address, os.Getenv(admin.TokenVariable))
}

// toReader reads the store, whether or not an engine is running.
func (o *operator) toReader() (*admin.Client, error) { return o.toStore(admin.ReadFolder) }

// toWriter changes the store itself if it is shared, or no engine has it.
func (o *operator) toWriter() (*admin.Client, error) { return o.toStore(admin.LockFolder) }

func (o *operator) toStore(open func(location string) (*admin.Client, error)) (*admin.Client, error) {
	if o.address != "" {
		return o.toEngine()
	}
	location, err := o.shared.location(o.data)
	if err != nil {
		return nil, err
	}
	client, err := open(location)
	if errors.Is(err, store.ErrLocked) {
		return o.toEngine()
	}
	if errors.Is(err, store.ErrElsewhere) {
		client, noEngine := o.toEngine()
		if noEngine == nil {
			return client, nil
		}
	}
	return client, err
}

// run makes a RunE that has its client.
func (o *operator) run(connect func() (*admin.Client, error), do func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		if o.client, err = connect(); err == nil {
			err = errors.Join(do(cmd.Context(), args), o.out.Flush(), o.client.Close())
		}
		_, invalid := errors.AsType[job.InvalidError](err)
		switch {
		case err == nil || errors.Is(err, errReported):
			return err
		case invalid:
			return usageError{errors.New(harmless(err.Error()))}
		case errors.Is(err, context.Canceled):
			return errors.New("interrupted; `flowbridge audit` shows how far a change had come")
		}
		return errors.New(harmless(err.Error()))
	}
}
