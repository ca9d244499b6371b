package file

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sinkworker/sinkworker/connectors/internal/objects"
	"github.com/sinkworker/sinkworker/internal/base/disk"
	"github.com/sinkworker/sinkworker/internal/base/reserved"
)

// Files are written in the staging folder, and renamed into place under the
// lock of a file there.
const (
	stagingFolder   = ".sinkworker-staging"
	stagingLock     = "lock"
	draftPrefix     = "draft-" // of a file that is litter once its writer's lock on it is gone
	digestAttribute = "user.sinkworker.digest"
)

// folderStore implements [objects.Store] on a folder.
type folderStore struct {
	root string
	mu   sync.Mutex // saves polling for a lock that this process holds
}

func (s *folderStore) path(name string) string { return filepath.Join(s.root, name) }
func (s *folderStore) staged(id string) string {
	return filepath.Join(s.root, stagingFolder, filepath.Base(id))
}

// Open removes the drafts that a crash left.
func (s *folderStore) Open(ctx context.Context) error {
	staging := s.path(stagingFolder)
	var created []string
	for dir := staging; isMissing(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		created = append(created, dir)
	}
	if err := os.MkdirAll(staging, 0o777); err != nil {
		return err
	}
	for _, dir := range created {
		if err := disk.SyncFolder(filepath.Dir(dir)); err != nil {
			return err
		}
	}
	return s.locked(ctx, func() error {
		drafts, err := s.stagedWithPrefix(draftPrefix)
		for _, id := range drafts {
			if f, err := os.OpenFile(s.staged(id), os.O_WRONLY, 0); err == nil {
				if tryLock(f) == nil {
					_ = os.Remove(f.Name()) // or else next time
				}
				_ = f.Close()
			}
		}
		return err
	})
}

// Confines blames a name for what a path or its permissions can cause, as long as
// the staging folder works.
func (s *folderStore) Confines(ctx context.Context, err error) bool {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EIO) || errors.Is(err, errLockHeld) {
		return false
	}
	return unix.Access(s.path(stagingFolder), unix.W_OK) == nil && s.locked(ctx, func() error { return nil }) == nil
}

func (s *folderStore) Try(_ context.Context, f *objects.File) error {
	if err := reserved.CheckWrite(s.path(f.Name)); err != nil {
		return err
	}
	folder := filepath.Dir(s.path(f.Name))
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	if err := unix.Access(folder, unix.W_OK|unix.X_OK); err != nil {
		return &fs.PathError{Op: "write in", Path: folder, Err: err}
	}
	return nil
}

func (s *folderStore) Close() error { return nil }

// Look counts a file as another's where the file system has no extended attributes.
func (s *folderStore) Look(_ context.Context, f *objects.File) (objects.Occupant, error) {
	if _, err := os.Lstat(s.path(f.Name)); errors.Is(err, fs.ErrNotExist) {
		return objects.Nothing, nil
	} else if err != nil {
		return objects.Nothing, err
	}
	occupant, digest := objects.OtherFile, make([]byte, len(f.Digest))
	if _, err := unix.Getxattr(s.path(f.Name), digestAttribute, digest); err == nil && string(digest) == f.Digest {
		occupant = objects.SameFile
	}
	return occupant, s.syncPath(f.Name) // its writer may have died before that
}

func (s *folderStore) Create(ctx context.Context, f *objects.File) error {
	return s.replace(ctx, f.Name, f.Body.Reader(), f.Digest, func() error { return s.checkFree(f.Name) })
}

func (s *folderStore) checkFree(name string) error {
	_, err := os.Lstat(s.path(name))
	if err == nil {
		return objects.ErrConflict
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// replace gives name the content, if check passes under the lock.
func (s *folderStore) replace(ctx context.Context, name string, content io.Reader, digest string, check func() error) error {
	id := draftPrefix + rand.Text()
	var draft *os.File
	err := s.locked(ctx, func() (err error) { // so that Open never sees it unlocked
		if draft, err = s.newStaged(id); err != nil {
			return err
		}
		return tryLock(draft)
	})
	if draft != nil {
		defer draft.Close() // it is synced, or of no use
		defer os.Remove(draft.Name())
	}
	if err != nil {
		return err
	}
	if err := fill(draft, content, digest); err != nil {
		return err
	}
	return s.move(ctx, id, name, check)
}

func (s *folderStore) newStaged(id string) (*os.File, error) {
	return os.OpenFile(s.staged(id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func fill(f *os.File, content io.Reader, digest string) error {
	if _, err := io.Copy(f, content); err != nil {
		return err
	}
	if digest != "" {
		_ = unix.Setxattr(f.Name(), digestAttribute, []byte(digest), 0) // see Look
	}
	return f.Sync()
}

// move renames a staged file into place, durably, if check passes under the lock.
func (s *folderStore) move(ctx context.Context, id, name string, check func() error) error {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("%q is outside %s", name, s.root)
	}
	if err := reserved.CheckWrite(s.path(name)); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(s.path(name)), 0o777); err != nil {
		return err
	}
	err := s.locked(ctx, func() error {
		if err := check(); err != nil {
			return err
		}
		return os.Rename(s.staged(id), s.path(name))
	})
	if err != nil {
		return err
	}
	return s.syncPath(name)
}

// syncPath syncs each folder above name, since any of them may be new.
func (s *folderStore) syncPath(name string) error {
	for parent := filepath.Dir(name); parent != name; name, parent = parent, filepath.Dir(parent) {
		if err := disk.SyncFolder(s.path(parent)); err != nil {
			return err
		}
	}
	return nil
}

func (s *folderStore) locked(ctx context.Context, do func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	lock, err := os.OpenFile(s.staged(stagingLock), os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := lockFile(ctx, lock); err != nil {
		return err
	}
	return do()
}

func uploadPrefix(name string) string { return fmt.Sprintf("%.16x-", sha256.Sum256([]byte(name))) }

func (s *folderStore) Stage(_ context.Context, f *objects.File) (objects.Upload, []objects.Upload, error) {
	u := objects.Upload{Name: f.Name, ID: uploadPrefix(f.Name) + rand.Text()}
	staged, err := s.newStaged(u.ID)
	if err != nil {
		return objects.Upload{}, nil, err
	}
	if err := errors.Join(fill(staged, f.Body.Reader(), f.Digest), staged.Close()); err != nil {
		return u, nil, err
	}
	return u, nil, disk.SyncFolder(s.path(stagingFolder))
}

func (s *folderStore) Publish(ctx context.Context, u objects.Upload) error {
	err := s.move(ctx, u.ID, u.Name, func() error { return s.checkFree(u.Name) })
	moved := isMissing(s.staged(u.ID))
	switch taken := errors.Is(err, objects.ErrConflict); {
	case taken && moved:
		return s.syncPath(u.Name)
	case taken || errors.Is(err, fs.ErrNotExist) && moved && !isMissing(s.path(stagingFolder)):
		return fmt.Errorf("%s: %w", s.path(u.Name), objects.ErrLost)
	default:
		return err
	}
}

func (s *folderStore) Discard(_ context.Context, u objects.Upload) error {
	if err := os.Remove(s.staged(u.ID)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *folderStore) Staged(_ context.Context, name string) (uploads []objects.Upload, err error) {
	ids, err := s.stagedWithPrefix(uploadPrefix(name))
	for _, id := range ids {
		uploads = append(uploads, objects.Upload{Name: name, ID: id})
	}
	return uploads, err
}

func (s *folderStore) stagedWithPrefix(prefix string) (ids []string, err error) {
	entries, err := os.ReadDir(s.path(stagingFolder))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

func versionOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func (s *folderStore) ReadCursor(_ context.Context, name string) ([]byte, string, error) {
	content, err := os.ReadFile(s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	}
	return content, versionOf(content), err
}

func (s *folderStore) SwapCursor(ctx context.Context, name, version string, content []byte) (string, error) {
	return versionOf(content), s.replace(ctx, name, bytes.NewReader(content), "", func() error {
		_, stored, err := s.ReadCursor(ctx, name)
		if err == nil && stored != version {
			return objects.ErrConflict
		}
		return err
	})
}

func (s *folderStore) List(_ context.Context, folder string, enough int) (names []string, err error) {
	if isMissing(s.path(folder)) {
		return nil, nil
	}
	err = fs.WalkDir(os.DirFS(s.root), filepath.Clean(folder), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if names = append(names, name); len(names) >= enough {
				return fs.SkipAll
			}
		}
		return err
	})
	return names, err
}
