// Command approval-view runs the three consumers of document approvals.
package main

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/caarlos0/env/v11"

	"github.com/holdfast/holdfast/cmd/cmdline"
	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/event/decoders"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/handlers/approval"
)

type settings struct {
	Consumers []string `env:"APPROVAL_CONSUMERS" envDefault:"approval-view,approval-followup,approval-audit"`
}

const about = `Runs the three consumers of document approvals, or those in APPROVAL_CONSUMERS.

It needs DATABASE_URL and KAFKA_BROKERS, and reads document.events unless KAFKA_TOPICS names others.`

func main() {
	cmdline.Parse("approval-view", about)
	if err := run(); err != nil {
		slog.Error(err.Error())
		os.Exit(1)
	}
}

func run() error {
	chosen, err := env.ParseAs[settings]()
	if err != nil {
		return err
	}
	decoder, err := decoders.FromEnv(approval.Fields)
	if err != nil {
		return err
	}
	all := approval.Consumers(decoder)
	var picked []*handlers.Registry
	for _, name := range chosen.Consumers {
		name = strings.TrimSpace(name)
		switch at := slices.IndexFunc(all, func(r *handlers.Registry) bool { return r.Name() == name }); {
		case at >= 0 && !slices.Contains(picked, all[at]):
			picked = append(picked, all[at])
		case at < 0 && name != "":
			return fmt.Errorf("APPROVAL_CONSUMERS has %q, but the consumers are approval-view, approval-followup and approval-audit", name)
		}
	}
	return consumer.Main(picked...)
}
