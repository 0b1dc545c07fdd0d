-- One row for each command that has committed, with what it answered.
create table holdfast.command (
    created_at timestamptz not null default now(),
    request    uuid not null,    -- a digest of the command's name and its request
    refused    boolean not null,
    scope      text collate "C",
    key        text collate "C",
    name       text not null,
    answer     json not null,    -- not jsonb, which would refuse \u0000
    primary key (scope, key)
);
