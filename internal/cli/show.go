package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/inspect"
)

// shown is what the command show prints.
type shown struct {
	Keys   []inspect.Story       `json:"keys"`
	Events []inspect.StoredEvent `json:"events,omitempty"`
}

// mostShown caps the events whose keys, or bytes, one command shows.
const mostShown = 10

func (a *app) showCommand() *cobra.Command {
	var filter inbox.Filter
	cmd := &cobra.Command{
		Use: "show [KEY]", Short: "Tell one key's story, and the command that would release it", Args: cobra.MaximumNArgs(1),
		Long: "Tells how far a key has settled, what it waits for, and the command that would release it.\n" +
			"With --event-id or --id it also prints the stored record.",
		Example: "  holdfast show --consumer approval-view --key A\n  holdfast show --event-id synthetic-approval-A",
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				if err := cmd.Flags().Set("key", args[0]); err != nil {
					return usage("%w", err)
				}
			}
			if filter == (inbox.Filter{}) {
				return usage("name a key with --key, or an event with --event-id")
			}
			return nil
		},
		RunE: a.withViews(func(cmd *cobra.Command, v *inspect.Views) error {
			s, err := gather(cmd.Context(), v, filter)
			if err != nil {
				return err
			}
			return a.print(cmd, s, func(p *printer) {
				for i, story := range s.Keys {
					if i > 0 {
						p.line("")
					}
					p.story(story)
				}
				for _, e := range s.Events {
					p.record(e)
				}
			})
		}),
	}
	a.filterFlags(cmd, &filter)
	return cmd
}

func gather(ctx context.Context, v *inspect.Views, f inbox.Filter) (s shown, err error) {
	listing, err := v.List(ctx, f, inspect.Page{Limit: mostShown})
	if err != nil {
		return s, err
	}
	type subject struct{ consumer, key string }
	var subjects []subject
	for _, e := range listing.Events {
		subjects = append(subjects, subject{e.Consumer, e.Key})
		if f.EventID != "" || f.ID != "" {
			stored, err := v.Event(ctx, e.ID)
			if err != nil {
				return s, err
			}
			s.Events = append(s.Events, stored)
		}
	}
	if f == (inbox.Filter{Consumer: f.Consumer, Key: f.Key}) && f.Key != "" { // a key has a story even if nothing waits
		names := []string{f.Consumer}
		if f.Consumer == "" {
			if names, err = v.ConsumerNames(ctx); err != nil {
				return s, err
			}
		}
		subjects = nil
		for _, name := range names {
			subjects = append(subjects, subject{name, f.Key})
		}
	}
	for _, subject := range slices.Compact(subjects) {
		story, err := v.Story(ctx, subject.consumer, subject.key)
		if err != nil {
			return s, err
		}
		if len(story.Timelines)+len(story.Aside.Events)+len(story.Actions) > 0 {
			s.Keys = append(s.Keys, story)
		}
	}
	if len(s.Keys) == 0 {
		return s, fmt.Errorf("%w: no position and no unsettled event matches %s", inbox.ErrNotFound, f)
	}
	return s, nil
}

func (p *printer) story(s inspect.Story) {
	p.line("Key %q of consumer %s (%s)", s.Key, s.Consumer, s.Contract)
	for _, t := range s.Timelines {
		p.heading("%s", t.Summary)
		if t.Producer != "" {
			p.line("Producer: %s", t.Producer)
		}
		if len(t.Skipped) > 0 {
			ranges := make([]string, len(t.Skipped))
			for i, r := range t.Skipped {
				ranges[i] = r.String()
			}
			p.line("Given up on: %s", strings.Join(ranges, ", "))
		}
		if t.Waiting.Total > 0 {
			p.line("")
			p.events(t.Waiting)
		}
	}
	if s.Aside.Total > 0 {
		p.heading("Parked aside, blocking nothing:")
		p.events(s.Aside)
	}
	if len(s.Actions) > 0 {
		p.heading("Earlier actions:")
		p.actions(s.Actions)
	}
	if len(s.Advice) > 0 {
		p.heading("What you can do:")
		p.advice(s.Advice)
	}
}

func (p *printer) record(e inspect.StoredEvent) {
	p.heading("Record %s of consumer %s", e.ID, e.Consumer)
	p.row("  Event", fmt.Sprintf("%q, of type %q, version %d", e.EventID, e.Type, e.Version))
	p.row("  State", stateOf(e.Unsettled)+", "+e.Reason)
	p.row("  Detail", e.Detail)
	if e.RetryAt != nil {
		p.row("  Next attempt", timestamp(*e.RetryAt))
	}
	p.row("  Received", fmt.Sprintf("%s, from %s partition %d offset %d", timestamp(e.ReceivedAt), e.Topic, e.Partition, e.Offset))
	p.row("  Kafka key", string(e.RecordKey))
	for _, header := range e.Headers {
		p.row("  Header", header.Key+": "+string(header.Value))
	}
	p.row("  Value", excerpt(e.Value))
	if first := e.FirstCopy; first != nil {
		p.row("  First copy", fmt.Sprintf("%s; received %s, from %s partition %d offset %d",
			first.State, timestamp(first.ReceivedAt), first.Topic, first.Partition, first.Offset))
		if first.Value != nil {
			p.row("  Its value", excerpt(first.Value))
		}
	}
}

func excerpt(value []byte) string {
	const most = 4096
	if len(value) > most {
		return fmt.Sprintf("%s… (%d bytes; --json has them all)", value[:most], len(value))
	}
	return string(value)
}
