package cli

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
)

var namedOffsets = map[string]int64{"earliest": inbox.Earliest, "latest": inbox.Latest}

func (a *app) seekCommand() *cobra.Command {
	var seek inbox.Seek
	var partition int32
	var to string
	cmd := &cobra.Command{
		Use: "seek", Short: "Move resume points", Args: cobra.NoArgs,
		Long: "Moves where a consumer reads, also while it runs. Going back is safe while the inbox\n" +
			"remembers the events. Going forward gives up on the records in between.",
		Example: "  holdfast seek --consumer stock-projector --topic stock.events --partition 3 --to earliest --why 'records expired'",
		RunE: a.action(wording{would: "move", did: "Moved", noun: "resume point"}, func(cmd *cobra.Command, o *inbox.Operator) (inbox.Report, error) {
			var named bool
			if seek.To, named = namedOffsets[to]; !named {
				offset, err := strconv.ParseUint(to, 10, 63)
				if err != nil {
					return inbox.Report{}, usage("--to is %q, but must be earliest, latest or an offset", to)
				}
				seek.To = int64(offset)
			}
			if cmd.Flags().Changed("partition") {
				seek.Partition = &partition
			}
			return o.Seek(cmd.Context(), seek)
		}),
	}
	a.consumerFlag(cmd, &seek.Consumer)
	cmd.Flags().Var(nonEmpty{&seek.Topic}, "topic", "the topic (default: all)")
	cmd.Flags().Int32Var(&partition, "partition", 0, "the partition (default: all)")
	cmd.Flags().StringVar(&to, "to", "", "earliest, latest, or the offset of the next record to read")
	complete(cmd, "to", "earliest", "latest")
	intentFlags(cmd, &seek.Intent)
	mandatory(cmd, "consumer", "to")
	return cmd
}

func (a *app) seedCommand() *cobra.Command {
	var seed inbox.Seed
	var order []string
	words := wording{"seed", "Seeded", "key", "already at or past the seed"}
	cmd := &cobra.Command{
		Use: "seed", Short: "Set keys' positions from a query", Args: cobra.NoArgs,
		Long: "Sets positions for a consumer that takes over a filled table. The query runs read-only, and\n" +
			"returns a key, its last applied sequence and optionally its producer. Positions never go back.\n" +
			"Events up to a seed are stale from then on. Before the consumer's first start, give --order.",
		Example: "  holdfast seed --consumer billing --order contiguous --query 'select order_no, version from orders' --why 'taking over'",
		RunE: a.action(words, func(cmd *cobra.Command, o *inbox.Operator) (_ inbox.Report, err error) {
			if seed.Order, err = parseOrder(order); err != nil {
				return inbox.Report{}, err
			}
			return o.Seed(cmd.Context(), seed)
		}),
	}
	a.consumerFlag(cmd, &seed.Consumer)
	cmd.Flags().Var(nonEmpty{&seed.Query}, "query", "SQL that returns key, sequence[, producer]")
	cmd.Flags().StringSliceVar(&order, "order", nil, "the order that the consumer will declare: "+orderSyntax)
	intentFlags(cmd, &seed.Intent)
	mandatory(cmd, "consumer", "query")
	return cmd
}

const orderSyntax = "contiguous, chained or latest, then any of ,from-zero ,per-producer ,whole-feed ,shared-sequence ,separate-sequences"

func parseOrder(words []string) (*handlers.Order, error) {
	if len(words) == 0 {
		return nil, nil
	}
	contracts := map[string]handlers.Order{"contiguous": handlers.Contiguous, "chained": handlers.Chained, "latest": handlers.Latest}
	options := map[string]func(handlers.Order) handlers.Order{
		"from-zero": handlers.Order.FromZero, "per-producer": handlers.Order.PerProducer, "whole-feed": handlers.Order.WholeFeed,
		"shared-sequence": handlers.Order.SharedSequence, "separate-sequences": handlers.Order.SeparateSequences,
	}
	order, ok := contracts[strings.ToLower(words[0])]
	for _, word := range words[1:] {
		if option := options[word]; option != nil {
			order = option(order)
		} else {
			ok = false
		}
	}
	if !ok {
		return nil, usage("--order must be %s", orderSyntax)
	}
	return &order, nil
}

func (a *app) pauseCommand() *cobra.Command {
	return a.switchCommand((*inbox.Operator).Pause, wording{"pause", "Paused", "consumer", "paused already"}, &cobra.Command{
		Use: "pause", Short: "Stop a consumer in all its instances",
		Example: "  holdfast pause --consumer stock-projector --why 'rebuilding an index'",
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.switchCommand((*inbox.Operator).Resume, wording{"resume", "Resumed", "consumer", "not paused"}, &cobra.Command{
		Use: "resume", Short: "Let a paused consumer go on",
		Example: "  holdfast resume --consumer stock-projector --why 'the index is built'",
	})
}

type switchFunc func(*inbox.Operator, context.Context, string, inbox.Intent) (inbox.Report, error)

func (a *app) switchCommand(set switchFunc, words wording, cmd *cobra.Command) *cobra.Command {
	var consumer string
	var intent inbox.Intent
	cmd.Args = cobra.NoArgs
	cmd.RunE = a.action(words, func(cmd *cobra.Command, o *inbox.Operator) (inbox.Report, error) {
		return set(o, cmd.Context(), consumer, intent)
	})
	a.consumerFlag(cmd, &consumer)
	intentFlags(cmd, &intent)
	mandatory(cmd, "consumer")
	return cmd
}
