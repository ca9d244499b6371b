package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// A release build sets these with -ldflags -X. Any other takes what Go recorded.
var releaseVersion, releaseCommit string

const developmentVersion = "0.1.0-dev"

type buildVersion struct{ version, commit string }

func readVersion() buildVersion {
	v := buildVersion{releaseVersion, releaseCommit}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				v.commit = cmp.Or(v.commit, setting.Value)
			}
		}
	}
	return buildVersion{cmp.Or(v.version, developmentVersion), cmp.Or(v.commit, "unknown")}
}

func (v buildVersion) String() string {
	return fmt.Sprintf("sinkworker %s (commit %.12s, %s, %s/%s)", v.version, v.commit, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version, the commit and the Go version",
		Example: "  sinkworker version",
		Args:    cobra.NoArgs,
		Run:     func(*cobra.Command, []string) { a.printf("%s\n", readVersion()) },
	}
}
