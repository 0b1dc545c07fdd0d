package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/internal/console"
	"github.com/holdfast/holdfast/internal/settings"
)

// consoleSettings has the token, which as a flag would show in the list of processes.
type consoleSettings struct {
	Token string `env:"HOLDFAST_CONSOLE_TOKEN"`
}

func (a *app) consoleCommand() *cobra.Command {
	var access console.Access
	cmd := &cobra.Command{
		Use: "console", Short: "Serve a web page that shows what is stuck, and releases it", Args: cobra.NoArgs,
		Long: "Serves a web page that shows what is stuck, and releases it.\n" +
			"On any address but loopback it needs HOLDFAST_CONSOLE_TOKEN, which the page then asks for.",
		Example: "  holdfast console\n  HOLDFAST_CONSOLE_TOKEN=... holdfast console --addr :8090 --allow-host holdfast.example.com",
		RunE: func(cmd *cobra.Command, _ []string) error {
			env, err := settings.Parse[consoleSettings]()
			if err != nil {
				return usage("%w", err)
			}
			access.Token = env.Token
			pool, err := a.database(cmd.Context())
			if err != nil {
				return err
			}
			server, err := console.New(pool, access)
			if err != nil {
				return usage("%w", err)
			}
			return server.Serve(cmd.Context(), func(url string) { fmt.Fprintln(cmd.OutOrStdout(), "The console is at", url) })
		},
	}
	cmd.Flags().StringVar(&access.Addr, "addr", "127.0.0.1:8090", "the `host:port` to listen on")
	cmd.Flags().StringSliceVar(&access.Hosts, "allow-host", nil, "a host `name` that the console is reached by; may be repeated")
	return cmd
}
