package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"flowbridge/internal/testbroker"
)

// A trial is one subject with one size of body. Like a test, it has a folder of its own, and ends at its first failure.
type trial struct {
	*survey
	broker      *testbroker.Broker
	size, count int
	record      func(table, row, cell string)

	dir      string
	values   []string // pairs of a $NAME and what stands for it in flows and calls
	cleanups []func()
}

type failure struct{ error }

func (t *trial) Helper()                           {}
func (t *trial) Cleanup(f func())                  { t.cleanups = append(t.cleanups, f) }
func (t *trial) Fatalf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }
func (t *trial) must(err error)                    { testbroker.Must(t, err) }

func (t *trial) attempt(run func(*trial)) (err error) {
	if t.dir, err = os.MkdirTemp("", "flowbridge-survey-"); err != nil {
		return err
	}
	defer os.RemoveAll(t.dir)
	defer func() {
		for _, cleanup := range slices.Backward(t.cleanups) {
			cleanup()
		}
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause
		default:
			panic(cause)
		}
	}()
	t.define("$COUNT", strconv.Itoa(t.count))
	t.define("$QUEUE", strings.ReplaceAll(filepath.Base(t.dir), "-", "_"))
	run(t)
	return nil
}

func (t *trial) define(name, value string) { t.values = append(t.values, name, value) }
func (t *trial) expand(text string) string { return strings.NewReplacer(t.values...).Replace(text) }
func (t *trial) path(name string) string   { return filepath.Join(t.dir, name) }

func (t *trial) write(name string, content []byte) {
	t.must(os.MkdirAll(filepath.Dir(t.path(name)), 0o700))
	t.must(os.WriteFile(t.path(name), content, 0o600))
}

// read joins the files that match a pattern.
func (t *trial) read(pattern string) (all []byte) {
	paths, err := filepath.Glob(t.path(pattern))
	t.must(err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		t.must(err)
		all = append(all, content...)
	}
	return all
}

func (t *trial) expect(what string, got, want int) {
	if got != want {
		t.Fatalf("%d %s, not %d", got, what, want)
	}
}

func (t *trial) freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	t.must(err)
	defer listener.Close()
	return listener.Addr().String()
}
