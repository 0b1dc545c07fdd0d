// Package spring builds peer B, the Spring Kafka program in this directory.
package spring

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/process"
)

//go:embed pom.xml src
var sources embed.FS

// Jar returns the path of the program. Maven runs only when the sources have changed.
func Jar(ctx context.Context) (string, error) {
	digest := sha256.New()
	err := fs.WalkDir(sources, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := sources.ReadFile(path)
		digest.Write(content)
		return err
	})
	if err != nil {
		return "", err
	}
	dir, err := host.Cached(fmt.Sprintf("spring-peer-%.4x", digest.Sum(nil)), func(dir string) error {
		if err := os.CopyFS(dir, sources); err != nil {
			return err
		}
		return process.Run(ctx, exec.Command("mvn", "--batch-mode", "--quiet", "--file", dir, "package"))
	})
	return filepath.Join(dir, "target", "peer.jar"), err
}
