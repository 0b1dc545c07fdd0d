package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/inspect"
	"github.com/holdfast/holdfast/internal/outboxdb"
)

// status is what the command of that name prints.
type status struct {
	Consumers []inspect.ConsumerStatus `json:"consumers"`
	Causes    []inspect.Cause          `json:"causes"`
	Outbox    outboxdb.Counts          `json:"outbox"`
}

func (a *app) statusCommand() *cobra.Command {
	var filter inbox.Filter
	cmd := &cobra.Command{
		Use: "status", Short: "Show the consumers, and their unsettled events counted by cause", Args: cobra.NoArgs,
		Example: "  holdfast status\n  holdfast status --consumer stock-projector   # with its partitions",
		RunE: a.withViews(func(cmd *cobra.Command, v *inspect.Views) (err error) {
			var s status
			if s.Causes, err = v.Causes(cmd.Context(), filter); err != nil {
				return err
			}
			if s.Consumers, err = v.Consumers(cmd.Context()); err != nil {
				return err
			}
			if s.Outbox, err = outboxdb.Count(cmd.Context(), a.pool); err != nil {
				return err
			}
			s.Consumers = slices.DeleteFunc(s.Consumers, func(c inspect.ConsumerStatus) bool {
				return filter.Consumer != "" && c.Name != filter.Consumer
			})
			return a.print(cmd, s, func(p *printer) {
				p.consumers(s.Consumers)
				if filter.Consumer != "" && len(s.Consumers) > 0 {
					p.partitions(s.Consumers[0].Partitions)
				}
				p.causes(s.Causes)
				p.outbox(s.Outbox)
			})
		}),
	}
	a.filterFlags(cmd, &filter)
	return cmd
}

func (p *printer) consumers(consumers []inspect.ConsumerStatus) {
	if len(consumers) == 0 {
		p.line("No consumer has started on this database.")
		return
	}
	p.row("CONSUMER", "ORDER", "STATE", "READERS", "LAG", "HELD", "RETRYING", "PARKED", "OLDEST")
	for _, c := range consumers {
		state, oldest := "running", ""
		switch {
		case c.ReplacedBy != "":
			state = "replaced by " + c.ReplacedBy
		case c.Paused:
			state = "paused"
		case c.Readers == 0:
			state = "no reader"
		}
		if c.Rebuilds != "" {
			state += fmt.Sprintf(", rebuilding %s: %d%%", c.Rebuilds, int(100*c.Progress))
		}
		if c.Held+c.Retrying+c.Parked > 0 {
			oldest = age(time.Duration(c.OldestSeconds * float64(time.Second)))
		}
		p.row(c.Name, c.Contract, state, c.Readers, c.Lag, c.Held, c.Retrying, c.Parked, oldest)
	}
}

func (p *printer) partitions(partitions []inspect.PartitionStatus) {
	if len(partitions) == 0 {
		return
	}
	p.line("")
	p.row("TOPIC", "PARTITION", "RESUMES AT", "END", "LAG", "MOVED")
	for _, part := range partitions {
		offset := fmt.Sprint(part.Offset)
		for name, special := range namedOffsets {
			if part.Offset == special {
				offset = name
			}
		}
		p.row(part.Topic, part.Partition, offset, part.End, part.Lag, age(time.Since(part.UpdatedAt))+" ago")
	}
}

func (p *printer) causes(causes []inspect.Cause) {
	if len(causes) == 0 {
		p.heading("No unsettled events.")
		return
	}
	p.line("")
	p.row("EVENTS", "CONSUMER", "STATE", "REASON", "TYPE", "OLDEST", "CAUSE", "FOR EXAMPLE")
	for _, c := range causes {
		p.row(c.Count, c.Consumer, c.State, c.Reason, shorten(c.Type, 40), age(time.Since(c.Oldest)), c.Code, shorten(c.Detail, 160))
	}
	if len(causes) == inspect.MaxCauses {
		p.line("These are the %d largest groups; flags narrow them down.", inspect.MaxCauses)
	}
	for _, c := range causes { // only a retry is safe to suggest for events that nobody has looked at
		if advice := c.Advice(); len(advice) > 0 && advice[0].Verb == inbox.Retry {
			p.heading("For cause %s:", c.Code)
			p.advice(advice[:1])
			break
		}
	}
	p.heading("'holdfast list' names the events, and 'holdfast show --key KEY' says what releases a key.")
}
