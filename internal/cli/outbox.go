package cli

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/outboxdb"
	"github.com/holdfast/holdfast/internal/unsendable"
)

func (a *app) outboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "outbox", Short: "List, retry or discard the messages that Kafka has refused", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		a.outboxListCommand(),
		a.outboxActionCommand(unsendable.Retry, "Asked for a retry of", &cobra.Command{
			Use: "retry", Short: "Offer refused messages to Kafka again; those behind them follow in order",
			Example: "  holdfast outbox retry --topic stock.events --why 'raised max.message.bytes'",
		}),
		a.outboxActionCommand(unsendable.Discard, "Discarded", &cobra.Command{
			Use: "discard", Short: "Drop refused messages; their keys go on",
			Long: "Drops refused messages, and their keys go on. This can't be undone. A numbered event leaves\n" +
				"a gap, at which its consumers wait until 'holdfast accept-gap'.",
			Example: "  holdfast outbox discard --topic stock.events --key A --why 'a test message'",
		}))
	return cmd
}

func outboxFilterFlags(cmd *cobra.Command, f *unsendable.Filter) {
	cmd.Flags().Var(nonEmpty{&f.ID}, "id", "the message's id")
	cmd.Flags().Var(nonEmpty{&f.Topic}, "topic", "the messages' topic")
	cmd.Flags().Var(nonEmpty{&f.Key}, "key", "the messages' key")
}

func (a *app) outboxListCommand() *cobra.Command {
	var filter unsendable.Filter
	var limit int
	cmd := &cobra.Command{
		Use: "list", Short: "List the messages that Kafka has refused, oldest first", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if limit < 1 {
				return usage("--limit must be above 0")
			}
			pool, err := a.database(cmd.Context())
			if err != nil {
				return err
			}
			messages, err := unsendable.List(cmd.Context(), pool, filter, limit)
			if err != nil {
				return err
			}
			return a.print(cmd, messages, func(p *printer) { p.messages(messages, limit) })
		},
	}
	outboxFilterFlags(cmd, &filter)
	cmd.Flags().IntVar(&limit, "limit", 100, "print at most this many")
	return cmd
}

func (p *printer) messages(messages []unsendable.Message, limit int) {
	if len(messages) == 0 {
		p.line("No unsendable messages.")
		return
	}
	p.row("ID", "TOPIC", "KEY", "BYTES", "AGE", "WAITING", "REASON")
	for _, m := range messages {
		p.row(m.ID, m.Topic, shorten(m.Key, 40), m.Size, age(time.Since(m.CreatedAt)), m.Waiting, shorten(m.Reason, 160))
	}
	if len(messages) == limit {
		p.line("There may be more; raise --limit.")
	}
	p.heading("Once Kafka would take them, 'holdfast outbox retry' sends them; 'holdfast outbox discard' drops them.")
}

type outboxAction func(context.Context, *pgxpool.Pool, unsendable.Filter, inbox.Intent) (int, error)

func (a *app) outboxActionCommand(act outboxAction, did string, cmd *cobra.Command) *cobra.Command {
	var filter unsendable.Filter
	var intent inbox.Intent
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		pool, err := a.database(cmd.Context())
		if err != nil {
			return err
		}
		done, err := act(cmd.Context(), pool, filter, intent)
		if err != nil {
			return err
		}
		err = a.print(cmd, map[string]any{"dry_run": intent.DryRun, "done": done}, func(p *printer) {
			if intent.DryRun {
				p.line("Would %s %s. Nothing has changed.", cmd.Name(), count(done, "message"))
			} else {
				p.line("%s %s.", did, count(done, "message"))
			}
		})
		if err == nil && done == 0 {
			return exitError{errors.New("nothing matches"), exitNotFound}
		}
		return err
	}
	outboxFilterFlags(cmd, &filter)
	intentFlags(cmd, &intent)
	return cmd
}

// outbox is the line of status. An empty outbox gets none.
func (p *printer) outbox(c outboxdb.Counts) {
	if c.Backlog == 0 {
		return
	}
	p.heading("Outbox: %s unsent, the oldest for %s; %d unsendable.",
		count(int(c.Backlog), "message"), age(time.Duration(c.OldestSeconds*float64(time.Second))), c.Unsendable)
	if c.Unsendable > 0 {
		p.line("'holdfast outbox list' says why.")
	}
}
