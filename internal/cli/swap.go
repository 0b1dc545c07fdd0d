package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/inbox"
)

func (a *app) swapCommand() *cobra.Command {
	var swap inbox.Swap
	cmd := &cobra.Command{
		Use: "swap", Short: "Put a rebuild in the place of the live consumer", Args: cobra.NoArgs,
		Long: "Makes the live consumer wait until its rebuild has caught up. Then one transaction runs --sql and\n" +
			"retires the live consumer. This can't be undone. --dry-run does all of it, and rolls back.\n" +
			"It refuses while the rebuild is behind, or if events are unsettled in only one of the two.",
		Example: "  holdfast swap --consumer billing-2 --sql 'create or replace view invoices as select * from invoices_2' --why 'adds the tax'",
		RunE: a.withOperator(func(cmd *cobra.Command, o *inbox.Operator) error {
			report, err := o.Swap(cmd.Context(), swap)
			if errors.Is(err, inbox.ErrNotReady) {
				return exitError{err, exitLeftAlone}
			}
			if err != nil {
				return err
			}
			return a.print(cmd, report, func(p *printer) {
				if report.DryRun {
					p.line("%s would replace %s. Nothing has changed.", swap.Consumer, report.Replaced)
				} else {
					p.line("%s has replaced %s (action %d).", swap.Consumer, report.Replaced, report.Action)
				}
				p.line("Unsettled events: %d that neither has settled, %d only in %s, %d only in %s.",
					report.Inherited, report.OnlyInRebuild, swap.Consumer, report.OnlyInLive, report.Replaced)
			})
		}),
	}
	a.consumerFlag(cmd, &swap.Consumer)
	cmd.Flags().Var(nonEmpty{&swap.SQL}, "sql", "statements that lead readers to the new tables")
	cmd.Flags().IntVar(&swap.AcceptUnsettled, "accept-unsettled", 0, "how many events may be unsettled in only one of the two")
	cmd.Flags().DurationVar(&swap.Timeout, "timeout", 15*time.Second, "the longest that the live consumer waits")
	intentFlags(cmd, &swap.Intent)
	mandatory(cmd, "consumer", "sql")
	return cmd
}
