package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/inbox"
)

// wording is how a report reads, as in "Skipped 2 events".
type wording struct{ would, did, noun, needless string }

func (a *app) eventCommands() []*cobra.Command {
	return []*cobra.Command{
		a.eventCommand(inbox.Retry, wording{"retry", "Asked for a retry of", "event", "held, or to be retried or skipped already"}, &cobra.Command{
			Short: "Give events fresh attempts",
			Long: "Gives events fresh attempts; those held behind them follow in order.\n" +
				"A conflict, a passed number or another producer's event needs --force. It then runs\n" +
				"outside the order, and moves no position.",
			Example: "  holdfast retry --consumer stock-projector --reason failed --why 'fixed in 1.4.2'",
		}),
		a.eventCommand(inbox.Skip, wording{"skip", "Asked to skip", "event", "to be skipped already"}, &cobra.Command{
			Short: "Settle events with no effect; the order goes on",
			Long: "Settles events with no effect, each in its turn, and the order goes on. This can't be undone.\n" +
				"--key alone also picks the held events behind a failed one; add --state or use --event-id.",
			Example: "  holdfast skip --consumer stock-projector --event-id A2 --reason failed --why 'test order'",
		}),
		a.eventCommand(inbox.Discard, wording{"discard", "Discarded", "event", ""}, &cobra.Command{
			Short: "Drop events; their numbers stay owed",
			Long: "Drops events with their bytes. This can't be undone. Their numbers stay owed: the same\n" +
				"content again is a duplicate, and corrected content may reuse the id.\n" +
				"--event-id alone also picks a correction that is parked as a conflict; add --reason.",
			Example: "  holdfast discard --consumer stock-projector --event-id A2 --reason invalid --why 'a correction is coming'",
		}),
		a.eventCommand(inbox.AcceptGap, wording{"close the gap of", "Closed the gap of", "key", "no number is missing before the first waiting event"}, &cobra.Command{
			Short: "Give up on a key's missing numbers, up to its first held event",
			Long: "Gives up on a key's missing numbers, up to its first held event. This can't be undone:\n" +
				"a missing event that comes later is parked as sequence_taken.",
			Example: "  holdfast accept-gap --consumer approval-view --key A --why 'lost by the producer'",
		}),
	}
}

func (a *app) eventCommand(verb inbox.Verb, words wording, cmd *cobra.Command) *cobra.Command {
	request := inbox.Request{Verb: verb}
	cmd.Use, cmd.Args = string(verb), cobra.NoArgs
	cmd.RunE = a.action(words, func(cmd *cobra.Command, o *inbox.Operator) (inbox.Report, error) {
		return o.Act(cmd.Context(), request)
	})
	a.filterFlags(cmd, &request.Filter)
	if verb == inbox.Retry {
		cmd.Flags().BoolVar(&request.Force, "force", false, "run events that block nothing outside the order")
	}
	intentFlags(cmd, &request.Intent)
	return cmd
}

// action makes a command's RunE that prints an action's report, and gives it its exit code.
func (a *app) action(words wording, act func(*cobra.Command, *inbox.Operator) (inbox.Report, error)) func(*cobra.Command, []string) error {
	return a.withOperator(func(cmd *cobra.Command, o *inbox.Operator) error {
		report, err := act(cmd, o)
		if err != nil {
			if report.Done > 0 {
				fmt.Fprintf(cmd.ErrOrStderr(), "Stopped after %s; run it again for the rest.\n", count(report.Done, words.noun))
			}
			return err
		}
		if err := a.print(cmd, report, func(p *printer) { p.report(report, words) }); err != nil {
			return err
		}
		switch {
		case report.Matched == 0:
			return exitError{errors.New("nothing matches"), exitNotFound}
		case report.NeedForce > 0:
			return exitError{errors.New("some events can run only outside the order, with --force"), exitLeftAlone}
		case report.Changed > 0:
			return exitError{errors.New("some changed meanwhile; look at them again"), exitLeftAlone}
		}
		return nil
	})
}

func (p *printer) report(r inbox.Report, words wording) {
	switch {
	case r.DryRun:
		p.line("Would %s %s. Nothing has changed.", words.would, count(r.Done, words.noun))
	case r.Done > 0:
		p.line("%s %s (action %d).", words.did, count(r.Done, words.noun), r.Action)
	default:
		p.line("Nothing was done.")
	}
	leftAlone := func(n int, why string) {
		if n > 0 {
			p.line("Left %s alone: %s.", count(n, words.noun), why)
		}
	}
	leftAlone(r.Needless, words.needless)
	leftAlone(r.NeedForce, "--force is needed")
	leftAlone(r.Changed, "changed meanwhile")
}
