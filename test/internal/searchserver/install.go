package searchserver

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// linkTree gives a server a private copy of its installation, in a place that any user can reach.
func linkTree(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := to + path[len(from):]
		switch {
		case entry.IsDir():
			return os.Mkdir(target, 0o755)
		case entry.Type() == fs.ModeSymlink:
			link, err := os.Readlink(path)
			return errors.Join(err, os.Symlink(link, target))
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		const readableByAll = 0o004
		if info.Mode()&readableByAll != 0 && os.Link(path, target) == nil {
			return nil
		}
		content, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(target, content, 0o755))
	})
}

// removeModules leaves only what a sink needs. That shortens the start, and takes out those that download, such as
// GeoIP. Elasticsearch won't start without apm, so its settings switch that off.
func removeModules(home string) error {
	needed := []string{"apm", "transport-netty4", "x-pack-core", "x-pack-security"}
	modules, err := os.ReadDir(filepath.Join(home, "modules"))
	for _, module := range modules {
		if !slices.Contains(needed, module.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(home, "modules", module.Name())))
		}
	}
	return err
}

// leaveRoot hands the server's folders and settings to nobody, since both products refuse to run as root. The
// installation's files keep their owner, because they are shared through hard links.
func leaveRoot(dir string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || filepath.Dir(path) == filepath.Join(dir, "state")) {
			err = os.Chown(path, uid, gid)
		}
		return err
	})
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr, err)
}

// javaHome returns the folder of the JDK on PATH. Elasticsearch 8.17 runs on versions 17 to 23.
func javaHome(t harness.T) string {
	t.Helper()
	java, err := filepath.EvalSymlinks(harness.Program(t, "java"))
	harness.Check(t, err)
	return filepath.Dir(filepath.Dir(java))
}
