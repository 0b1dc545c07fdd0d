-- Equal for details that differ only in their key, quoted text and numbers. It is
-- worked out when an event fails, so that counting causes needs no pattern matching.
alter table holdfast.pending add column cause text collate "C" generated always as (
    to_hex(hashtext(regexp_replace(
        replace(' ' || left(detail, 300) || ' ', ' ' || coalesce(key, '') || ' ', ' # '),
        '"[^"]*"|[[:alnum:]_.+-]*[0-9][[:alnum:]_.+-]*', '#', 'g')))) stored;

-- What operators have done. Each step of an action commits with its count here.
create table holdfast.action (
    id          bigint generated always as identity primary key,
    started_at  timestamptz not null default now(),
    finished_at timestamptz,    -- null while it runs, or if it was cut short
    command     text not null,
    consumer    text not null,  -- empty: all
    target      text not null,  -- what else was picked, as the tool's flags
    who         text not null,
    role        text not null default session_user,
    why         text not null,
    done        bigint not null default 0
);

-- The events that an action changed. A discarded event leaves no other readable trace.
create table holdfast.action_event (
    action   bigint not null,
    sequence bigint,
    consumer integer not null,
    key      text,
    event_id text
);

create index action_event_key on holdfast.action_event (consumer, hashtext(key));
