package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
)

// DefaultMaxBytes is the size limit of a store that is given none.
const DefaultMaxBytes = 4 << 30

const (
	lockFile = "store.lock"
	// elsewhereFile marks a data folder whose engine last ran on a shared store.
	elsewhereFile = "store.elsewhere"
)

var (
	// ErrLocked is in the chain of Open's error when an engine has the folder.
	ErrLocked = errors.New("another flowbridge is using it")
	// ErrClosed is the error of a write after Close.
	ErrClosed = errors.New("the store is closed")
)

// Options are a store's settings.
type Options struct {
	// MaxBytes is the size at which the store takes no more messages or keys.
	MaxBytes int64
	// Folder is the data folder of an engine whose store is shared. It is locked all the same.
	Folder string
	// Patient opens a shared store even if it is out of reach. Its calls then fail, as in any outage, until it is reached.
	Patient bool
}

// A Store reads and writes. One in a folder has a single process; one in PostgreSQL is shared by instances.
type Store struct {
	*Reader
	lock   *flock.Flock
	writer *writer
	// member is nil unless the store is shared.
	member *member
	close  func() error

	queuesMu sync.Mutex
	queues   map[Key]*queue
}

// Open opens the store at a location, which is a folder or a PostgreSQL URL,
// creating it or bringing its format up to date.
func Open(location string, options Options) (*Store, error) {
	s := &Store{queues: map[Key]*queue{}}
	s.close = sync.OnceValue(s.release)
	if err := s.open(location, options); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("cannot open the store in %s: %w", Describe(location), err)
	}
	return s, nil
}

func (s *Store) open(location string, options Options) error {
	connect := s.openFolder
	if IsURL(location) {
		connect = s.openShared
	}
	session, err := connect(location, options)
	if err != nil {
		return err
	}
	s.writer = startWriter(session, cmp.Or(options.MaxBytes, DefaultMaxBytes), s.Shared())
	if !s.Shared() {
		return s.writer.check(context.Background())
	}
	if err := s.member.beat(context.Background(), patience); err != nil && (!options.Patient || errors.Is(err, errNewer)) {
		return err
	}
	s.member.start()
	return nil
}

func (s *Store) openFolder(dir string, _ Options) (_ session, err error) {
	if err := s.lockFolder(dir); err != nil {
		return nil, err
	}
	if err := errors.Join(createSQLite(dir), os.RemoveAll(filepath.Join(dir, elsewhereFile))); err != nil {
		return nil, err
	}
	if s.Reader, _, err = openReader(dir); err != nil {
		return nil, err
	}
	return openSQLiteSession(dir)
}

func (s *Store) openShared(url string, options Options) (session, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	if s.Reader, err = connectReader(url); err != nil {
		return nil, err
	}
	if dir := options.Folder; dir != "" {
		if err := s.lockFolder(dir); err != nil {
			return nil, fmt.Errorf("the folder %s: %w", dir, err)
		}
		if err := os.WriteFile(filepath.Join(dir, elsewhereFile), []byte(Describe(url)), 0o600); err != nil {
			return nil, err
		}
	}
	s.member = newMember(s, config)
	return openPostgresSession(config, s.member), nil
}

func (s *Store) lockFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	s.lock = flock.New(filepath.Join(dir, lockFile), flock.SetPermissions(0o600))
	if locked, err := s.lock.TryLock(); !locked {
		return cmp.Or(err, fmt.Errorf("%w; stop that one, or give this one a folder of its own with --data", ErrLocked))
	}
	return nil
}

// Shared tells whether other instances may use the store too.
func (s *Store) Shared() bool { return s.member != nil }

// Close waits for the write in progress, and lets go of all that this process holds.
func (s *Store) Close() error { return s.close() }

func (s *Store) release() (err error) {
	if s.Reader != nil {
		err = s.Reader.Close()
	}
	if s.writer != nil { // after the reader, so that SQLite folds its log into the database file
		err = errors.Join(err, s.writer.stop())
	}
	if s.member != nil {
		s.member.stop()
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}

// InFolder tells whether a data folder holds a store of its own.
func InFolder(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, databaseFile))
	return !errors.Is(err, fs.ErrNotExist)
}
