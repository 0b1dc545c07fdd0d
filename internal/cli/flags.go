package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/inboxdb"
	"github.com/holdfast/holdfast/internal/inspect"
)

// nonEmpty is a flag that picks. An empty value, as from an unset shell variable,
// would pick everything.
type nonEmpty struct{ to *string }

func (f nonEmpty) String() string { return *f.to }
func (f nonEmpty) Type() string   { return "string" }

func (f nonEmpty) Set(text string) error {
	switch {
	case text == "":
		return errors.New("it is empty")
	case *f.to != "":
		return errors.New("it may be given only once")
	}
	*f.to = text
	return nil
}

// since is a time, or an age.
type since struct{ to *time.Time }

func (f since) String() string { return "" }
func (f since) Type() string   { return "time" }

func (f since) Set(text string) error {
	ago, err := time.ParseDuration(text)
	if number, ok := strings.CutSuffix(text, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		ago = time.Duration(days) * 24 * time.Hour
	}
	if err == nil && ago > 0 {
		*f.to = time.Now().Add(-ago)
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07", "2006-01-02T15:04Z07:00"} {
		if *f.to, err = time.Parse(layout, text); err == nil {
			return nil
		}
	}
	return errors.New("give an age, such as 90m or 2d, or a time with its zone, such as 2027-01-02T09:00:00Z")
}

func (a *app) consumerFlag(cmd *cobra.Command, to *string) {
	cmd.Flags().Var(nonEmpty{to}, "consumer", "the consumer's name")
	_ = cmd.RegisterFlagCompletionFunc("consumer", func(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if pool, err := a.database(cmd.Context()); err == nil {
			names, _ = inspect.New(pool).ConsumerNames(cmd.Context())
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	})
}

func (a *app) filterFlags(cmd *cobra.Command, f *inbox.Filter) {
	a.consumerFlag(cmd, &f.Consumer)
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Var(nonEmpty{&f.Key}, "key", "the events' key")
	flags.Var(nonEmpty{&f.EventID}, "event-id", "the event's id")
	flags.Var(nonEmpty{&f.State}, "state", "held, retrying or parked")
	flags.Var(nonEmpty{&f.Reason}, "reason", "why the events are unsettled, such as failed or conflict")
	flags.Var(nonEmpty{&f.Type}, "type", "the events' type")
	flags.Var(since{&f.Since}, "since", "received since a time (2027-01-02T09:00:00Z) or within an age (90m, 2d)")
	flags.Var(nonEmpty{&f.Cause}, "cause", "the code of a cause, as status prints it")
	flags.Var(nonEmpty{&f.ID}, "id", "one stored record, as show prints it")
	flags.Var(nonEmpty{&f.Revision}, "revision", "only if the record still has this revision, as --json prints it")
	complete(cmd, "state", inboxdb.States()...)
	complete(cmd, "reason", inboxdb.Reasons()...)
}

func complete(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func mandatory(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		_ = cmd.MarkFlagRequired(flag)
	}
}

func pageFlags(cmd *cobra.Command, page *inspect.Page) {
	cmd.Flags().IntVar(&page.Limit, "limit", 100, "print at most this many")
	cmd.Flags().IntVar(&page.Offset, "offset", 0, "pass over this many first")
}

// intentFlags adds the flags that every action takes.
func intentFlags(cmd *cobra.Command, intent *inbox.Intent) {
	cmd.Flags().StringVar(&intent.Why, "why", "", "your reason, for the history; required unless --dry-run")
	cmd.Flags().StringVar(&intent.Who, "who", whoAmI(), "your name, for the history")
	cmd.Flags().BoolVar(&intent.DryRun, "dry-run", false, "say what would be done, and change nothing")
	told := time.Now()
	intent.Progress = func(handled, total int) {
		if time.Since(told) >= time.Second {
			told = time.Now()
			fmt.Fprintf(cmd.ErrOrStderr(), "%s: %d of %d\n", cmd.Name(), handled, total)
		}
	}
}

func whoAmI() string {
	name := fmt.Sprintf("uid %d", os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	host, _ := os.Hostname()
	return cmp.Or(os.Getenv("SUDO_USER"), name) + "@" + host
}
