-- Messages that Kafka has yet to acknowledge.
create table holdfast.outbox (
    -- Drawn while the key is locked, so within a key it rises in commit order.
    -- Across keys it says nothing: a lower one may commit later.
    position   bigint generated always as identity,
    created_at timestamptz not null default clock_timestamp(),
    line       uuid, -- a digest of topic and key; null without a key
    topic      text collate "C" not null,
    -- 'refused' by Kafka; 'held' behind a refused message of its line; else 'ready'.
    state      text collate "C" not null default 'ready',
    id         text not null,
    key        bytea,
    value      bytea,
    headers    bytea[] not null, -- name, value, name, value, ...
    size       integer not null,
    reason     text,
    refused_at timestamptz,
    primary key (topic, state, position)
) with (autovacuum_vacuum_scale_factor = 0.02); -- the relay reads past dead rows until they are vacuumed

create index outbox_stopped on holdfast.outbox (line, state, position) where state <> 'ready';

-- A writer holds its line's row until it commits. Row locks, unlike advisory ones,
-- take no shared memory, so one transaction can hold any number.
create table holdfast.outbox_line (
    id       uuid primary key,
    sequence bigint not null,
    -- Only numbered lines must be kept. An index on sequence would rule out HOT updates.
    numbered boolean not null
) with (fillfactor = 70);

create index outbox_line_spare on holdfast.outbox_line (id) where not numbered;

-- Which relay sends a topic. This spares Kafka duplicates, and nothing else rests
-- on it, so it need not survive a crash or wait for the disk.
create unlogged table holdfast.outbox_lease (
    topic text collate "C" primary key,
    relay uuid not null,
    until timestamptz not null
) with (fillfactor = 20);
