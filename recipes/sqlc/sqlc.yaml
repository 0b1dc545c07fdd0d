version: "2"
sql:
  - engine: postgresql
    schema: 001_accounts.sql
    queries: queries.sql
    gen:
      go:
        package: db
        out: db
        sql_package: pgx/v5
