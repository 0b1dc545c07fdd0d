//go:build !linux

package process

func awaitStopped(int) error { return nil }
