//go:build !linux

package cli

func releaseProgramPages() {}
