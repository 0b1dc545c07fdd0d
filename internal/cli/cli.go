// Package cli is the holdfast tool. It parses flags and prints; the work is the
// library's.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/command"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/inspect"
	"github.com/holdfast/holdfast/internal/settings"
	"github.com/holdfast/holdfast/internal/version"
	"github.com/holdfast/holdfast/outbox"
)

// The exit codes besides 0.
const (
	exitFailed    = 1
	exitUsage     = 2
	exitNotFound  = 3
	exitLeftAlone = 4
)

const about = `Shows which events are stuck and why, and releases them.

It needs DATABASE_URL. Running instances carry its actions out, usually within a second.

Exit codes:
  0  done
  1  failed, as when the database can't be reached
  2  the command line, a setting or the input is wrong; nothing has changed
  3  nothing matches
  4  some events were left alone: they changed meanwhile, or need --force; or a swap has to wait`

// app is what the commands share.
type app struct {
	json bool
	// parsed tells a command's own error from cobra's about the command line.
	parsed bool
	pool   *pgxpool.Pool
}

// Run runs one command line, and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := new(app)
	root := a.root()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if a.pool != nil {
		a.pool.Close()
	}
	if err == nil {
		return 0
	}
	if !a.parsed {
		fmt.Fprintf(stderr, "holdfast: %s\nSee '%s --help'.\n", strings.TrimSpace(err.Error()), cmd.CommandPath())
		return exitUsage
	}
	message, code := explain(err)
	for line := range strings.SplitSeq(message, "\n") {
		fmt.Fprintln(stderr, "holdfast:", plain(strings.TrimSpace(line)))
	}
	return code
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use: "holdfast", Short: "Operate Holdfast's consumers", Long: about, Version: version.Number(),
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := cmd.ValidateRequiredFlags() // cobra would check these only afterwards
			a.parsed = err == nil
			return err
		},
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Look:", a.statusCommand(), a.listCommand(), a.showCommand(), a.historyCommand(), a.consoleCommand())
	group("Act on events:", a.eventCommands()...)
	group("Act on consumers:", a.seekCommand(), a.seedCommand(), a.swapCommand(), a.pauseCommand(), a.resumeCommand())
	root.AddCommand(a.outboxCommand(), a.migrateCommand(), a.sendCommand(), a.versionCommand())
	return root
}

// exitError is an error with an exit code of its own.
type exitError struct {
	error
	code int
}

func usage(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitUsage}
}

func explain(err error) (message string, code int) {
	const missingTable, missingColumn, missingSchema = "42P01", "42703", "3F000"
	message = err.Error()
	if exit, ok := errors.AsType[exitError](err); ok {
		return message, exit.code
	}
	switch state := fault.Code(err); {
	case errors.Is(err, inbox.ErrBadRequest):
		return strings.TrimPrefix(message, inbox.ErrBadRequest.Error()+": "), exitUsage
	case errors.Is(err, inbox.ErrNotFound):
		return strings.TrimPrefix(message, inbox.ErrNotFound.Error()+": "), exitNotFound
	case errors.Is(err, context.Canceled):
		message = "interrupted"
	case state == missingTable, state == missingColumn, state == missingSchema:
		message += "\nthe schema holdfast is missing or old: check DATABASE_URL, or run 'holdfast migrate'"
	}
	return message, exitFailed
}

// database returns the pool for DATABASE_URL. Run closes it.
func (a *app) database(ctx context.Context) (*pgxpool.Pool, error) {
	if a.pool != nil {
		return a.pool, nil
	}
	database, err := settings.Parse[settings.Database]()
	if err == nil {
		a.pool, err = database.Pool(ctx, 4)
	}
	if err != nil {
		return nil, usage("%w", err)
	}
	return a.pool, nil
}

// withOperator makes a command's RunE of a function that acts.
func (a *app) withOperator(run func(*cobra.Command, *inbox.Operator) error) func(*cobra.Command, []string) error {
	return onDatabase(a, inbox.NewOperator, run)
}

// withViews makes a command's RunE of a function that only reads.
func (a *app) withViews(run func(*cobra.Command, *inspect.Views) error) func(*cobra.Command, []string) error {
	return onDatabase(a, inspect.New, run)
}

func onDatabase[T any](a *app, open func(*pgxpool.Pool) T, run func(*cobra.Command, T) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		pool, err := a.database(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd, open(pool))
	}
}

func (a *app) migrateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "migrate", Short: "Create or update the schema holdfast", Args: cobra.NoArgs,
		Long: "Creates or updates the schema holdfast, for consumers whose role may not. It is safe to repeat.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			pool, err := a.database(cmd.Context())
			if err != nil {
				return err
			}
			for _, migrate := range []func(context.Context, *pgxpool.Pool) error{inbox.Migrate, outbox.Migrate, command.Migrate} {
				if err := migrate(cmd.Context(), pool); err != nil {
					return err
				}
			}
			return a.print(cmd, map[string]bool{"up_to_date": true}, func(p *printer) { p.line("The schema holdfast is up to date.") })
		},
	}
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.print(cmd, map[string]string{"version": version.Number(), "go": runtime.Version()}, func(p *printer) {
				p.line("%s", version.Line("holdfast"))
			})
		},
	}
}
