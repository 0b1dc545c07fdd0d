package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/inspect"
)

func (a *app) listCommand() *cobra.Command {
	var filter inbox.Filter
	var page inspect.Page
	cmd := &cobra.Command{
		Use: "list", Short: "List unsettled events", Args: cobra.NoArgs,
		Example: "  holdfast list --state parked --since 2h\n  holdfast list --reason conflict --json",
		RunE: a.withViews(func(cmd *cobra.Command, v *inspect.Views) error {
			listing, err := v.List(cmd.Context(), filter, page)
			if err != nil {
				return err
			}
			return a.print(cmd, listing, func(p *printer) {
				if listing.Total == 0 {
					p.line("No unsettled event matches.")
					return
				}
				p.events(listing)
			})
		}),
	}
	a.filterFlags(cmd, &filter)
	pageFlags(cmd, &page)
	return cmd
}

func (p *printer) events(listing inspect.Listing) {
	p.row("CONSUMER", "KEY", "SEQUENCE", "EVENT", "TYPE", "STATE", "REASON", "ATTEMPTS", "AGE", "DETAIL")
	for _, e := range listing.Events {
		p.row(e.Consumer, shorten(e.Key, 64), optional(e.Sequence), shorten(e.EventID, 64), shorten(e.Type, 40),
			stateOf(e), e.Reason, e.Attempts, age(time.Since(e.ReceivedAt)), shorten(e.Detail, 160))
	}
	if shown := int64(len(listing.Events)); shown < listing.Total {
		p.line("%d of %d shown; 'holdfast list' takes --limit and --offset.", shown, listing.Total)
	}
}

func stateOf(e inspect.Unsettled) string {
	if e.Request != "" {
		return fmt.Sprintf("%s (%s requested)", e.State, e.Request)
	}
	return e.State
}

func (a *app) historyCommand() *cobra.Command {
	var consumer string
	var page inspect.Page
	cmd := &cobra.Command{
		Use: "history", Short: "List operators' actions, newest first", Args: cobra.NoArgs,
		RunE: a.withViews(func(cmd *cobra.Command, v *inspect.Views) error {
			actions, err := v.History(cmd.Context(), consumer, page)
			if err != nil {
				return err
			}
			return a.print(cmd, actions, func(p *printer) {
				if len(actions) == 0 {
					p.line("No action is recorded.")
					return
				}
				p.actions(actions)
			})
		}),
	}
	a.consumerFlag(cmd, &consumer)
	pageFlags(cmd, &page)
	return cmd
}

func (p *printer) actions(actions []inspect.Action) {
	p.row("ID", "WHEN", "WHO", "CONSUMER", "ACTION", "DONE", "WHY")
	for _, action := range actions {
		done := fmt.Sprint(action.Done)
		if action.FinishedAt == nil {
			done += " (unfinished)"
		}
		p.row(action.ID, timestamp(action.StartedAt), action.Who, action.Consumer,
			shorten(strings.TrimSpace(action.Command+" "+action.Target), 100), done, action.Why)
	}
}
