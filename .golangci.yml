version: "2"

run:
  allow-parallel-runners: true

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/holdfast/holdfast]

linters:
  default: none
  enable:
    - depguard # keeps the layers apart
    - errcheck # a dropped error can be a lost event
    - errorlint # errors are classified through their wrapping
    - govet
    - ineffassign
    - nolintlint # an exception says why
    - staticcheck
    - unused

  exclusions:
    presets: [std-error-handling] # Close, Flush and printing

  settings:
    errcheck:
      exclude-functions:
        - (github.com/jackc/pgx/v5.Tx).Rollback # deferred, and a no-op after Commit
    nolintlint:
      require-explanation: true
      require-specific: true

    # In lax mode the longest matching prefix wins, and a package that no rule names is allowed.
    depguard:
      rules:
        production:
          list-mode: lax
          files:
            - "!$test"
            - "!**/internal/testenv/**"
            - "!**/internal/demo/**"
            - "!**/internal/chaos/**"
            - "!**/integration/**"
            - "!**/bench/**"
          deny:
            - { pkg: github.com/holdfast/holdfast/internal/testenv, desc: &test-only "users must link no test code" }
            - { pkg: github.com/twmb/franz-go/pkg/kfake, desc: *test-only }
            - { pkg: github.com/fergusstrange/embedded-postgres, desc: *test-only }
            - { pkg: github.com/stretchr/testify, desc: *test-only }
            - { pkg: github.com/testcontainers, desc: *test-only }

        event:
          list-mode: lax
          files: ["${config-path}/event/*.go", "!$test"]
          allow:
            - github.com/holdfast/holdfast/internal/canon
          deny:
            - { pkg: github.com/holdfast/holdfast, desc: event is the lowest layer }
            - { pkg: github.com/jackc, desc: event knows no database }
            - { pkg: github.com/twmb, desc: event knows no Kafka }

        handlers:
          list-mode: lax
          files: ["${config-path}/handlers/*.go", "!$test"]
          allow:
            - github.com/holdfast/holdfast/event
            - github.com/holdfast/holdfast/internal
          deny:
            - { pkg: github.com/holdfast/holdfast, desc: handlers builds on event alone }
            - { pkg: github.com/twmb, desc: handlers knows no Kafka }

        inbox:
          list-mode: lax
          files: ["${config-path}/inbox/**", "!$test"]
          allow:
            - github.com/holdfast/holdfast/event
            - github.com/holdfast/holdfast/handlers$
            - github.com/holdfast/holdfast/inbox
            - github.com/holdfast/holdfast/internal
          deny:
            - { pkg: github.com/holdfast/holdfast, desc: inbox builds on event and handlers alone }
            - { pkg: github.com/twmb, desc: inbox knows no Kafka }

        consumer:
          list-mode: lax
          files: ["${config-path}/consumer/**", "!$test"]
          allow:
            - github.com/jackc/pgx/v5/pgxpool # it passes the user's pool on
          deny:
            - { pkg: github.com/jackc/pgx, desc: SQL belongs in inbox }
            - { pkg: database/sql, desc: SQL belongs in inbox }

        outbox:
          list-mode: lax
          files: ["${config-path}/outbox/*.go", "!$test"]
          allow:
            - github.com/holdfast/holdfast/event
            - github.com/holdfast/holdfast/internal
          deny:
            - { pkg: github.com/holdfast/holdfast, desc: outbox builds on event alone }
            - { pkg: github.com/twmb, desc: Kafka belongs in outbox/relay }

        command:
          list-mode: lax
          files: ["${config-path}/command/**", "!$test"]
          allow:
            - github.com/holdfast/holdfast/internal
          deny:
            - { pkg: github.com/holdfast/holdfast, desc: command stands alone }
            - { pkg: github.com/twmb, desc: command knows no Kafka }

        examples:
          list-mode: lax
          files:
            - "${config-path}/handlers/stock/**"
            - "${config-path}/handlers/approval/**"
            - "${config-path}/examples/**"
            - "${config-path}/cmd/stock-projector/**"
            - "${config-path}/cmd/approval-view/**"
            - "!$test"
          deny:
            - { pkg: github.com/holdfast/holdfast/internal, desc: "users copy these, so they use the public API alone" }
