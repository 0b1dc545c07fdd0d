-- Ids of type uuid are digests: see internal/ident. There are no foreign keys,
-- because each would cost a lookup for every event.

create table holdfast.consumer (
    id         integer generated always as identity primary key,
    name       text not null unique,
    contract   text not null,
    scope      text not null,
    producers  text not null,
    first      bigint not null,
    paused     boolean not null default false,
    created_at timestamptz not null default now(),
    rebuilds   integer, -- the consumer that this one is to replace, or has replaced
    successor  integer  -- the consumer that does this one's work since a swap
);

-- One row for each event id that a consumer has seen, settled or not; and one for
-- each conflicting or discarded content, and each unreadable record.
create table holdfast.inbox (
    id          uuid primary key,
    fingerprint uuid,   -- null: the event was discarded, and its id is free again
    stream      uuid,
    sequence    bigint, -- null unless the event has a place in its stream
    received_at timestamptz not null,
    "offset"    bigint not null,
    partition   integer not null,
    consumer    integer not null,
    topic       text not null
);

-- The idempotency keys of applied events.
create table holdfast.token (
    id       uuid primary key,
    consumer integer not null
);

-- Where each key (or producer, or feed) stands. Whoever changes a stream's
-- pending rows locks its row here first, in the order of id.
create table holdfast.stream (
    id         uuid primary key,
    position   bigint not null, -- the last settled number
    floor      bigint not null, -- numbers up to here are stale: seeded, or expired
    top        bigint,          -- no waiting event has a higher turn; null if none waits
    due_at     timestamptz,     -- when the stream can move without a new event
    consumer   integer not null,
    key        text not null,
    producer   text not null,   -- empty unless each producer has its own stream
    owner      text,            -- the producer of the first settled event
    contenders bytea            -- without an owner: the waiting producers, each ended by a zero byte
) with (fillfactor = 50);       -- one batch may update every row of a page

create index stream_due on holdfast.stream (consumer, due_at) where due_at is not null;

-- Unsettled records, with their original bytes.
create table holdfast.pending (
    id          uuid primary key, -- its row in the inbox
    stream      uuid,
    line        uuid,             -- where it waits, or would; for a conflict, the first copy's inbox id
    turn        bigint,           -- its place in the line; null if it blocks nothing
    sequence    bigint,
    retry_at    timestamptz,
    received_at timestamptz not null,
    record_time timestamptz,
    "offset"    bigint not null,
    partition   integer not null,
    consumer    integer not null,
    attempts    integer not null,
    version     integer not null,
    size        integer not null,
    -- An operator's wish, for a running instance to carry out. 'skip': settle it in
    -- its turn. 'recall': offer it afresh. 'force': run it outside the order.
    request     text,
    state       text not null,
    reason      text not null,
    detail      text,
    event_id    text,
    type        text,
    key         text,
    producer    text,
    topic       text not null,
    record_key  bytea,
    headers     bytea[],          -- name, value, name, value, ...
    value       bytea
);

create index pending_line on holdfast.pending (line, turn);
create index pending_unknown on holdfast.pending (consumer, type, version) where reason in ('unknown_type', 'unknown_version');
create index pending_unreadable on holdfast.pending (consumer, partition, "offset") where stream is null;
create index pending_recalled on holdfast.pending (consumer) where request in ('recall', 'force');

-- Numbers that an operator gave up on.
create table holdfast.skipped (
    stream uuid,
    first  bigint,
    last   bigint not null,
    primary key (stream, first)
);

-- Where each partition's reading resumes.
create table holdfast.resume (
    consumer     integer,
    topic        text,
    partition    integer,
    topic_id     uuid,
    renewed_at   timestamptz, -- records received up to this time came from an earlier topic of the name
    "offset"     bigint not null,
    leader_epoch integer not null,
    end_offset   bigint not null default 0,
    -- Every record that the partition had at this time is settled or stored.
    caught_up_at timestamptz,
    -- The session that reads the partition. Clearing it makes that session start over.
    reader       uuid,
    updated_at   timestamptz not null default now(),
    primary key (consumer, topic, partition)
) with (fillfactor = 50);

-- One row for each lane of a running session, and one whose id is the session's.
create table holdfast.lane (
    id       uuid primary key,
    session  uuid not null,
    consumer integer not null,
    -- Counts commits. A value lower than the lane remembers shows that the database went back in time.
    commits  bigint not null default 0,
    seen_at  timestamptz not null default now(),
    -- Marks of the items in the open transaction. They outlive a process that dies in it.
    running  bytea,
    isolated boolean not null default false
) with (fillfactor = 20);

alter table holdfast.lane alter running set storage external;

create view holdfast.unsettled as
select c.name as consumer, p.event_id, p.key, p.sequence, p.producer, p.state, p.reason,
       case when p.state <> 'held' then p.detail
            when front.id = p.id and (p.turn - 1 <= s.position or c.contract = 'latest') then coalesce(
                (select format('waits until consumer %s has settled it, or for the swap', live.name)
                 from holdfast.consumer live where live.id = c.rebuilds and live.successor is distinct from c.id),
                'its turn has come, and a running instance will release it')
            when front.state = 'held' and c.contract in ('contiguous', 'chained') and front.turn - 1 > s.position
                then format('waits for sequence %s, which has not arrived', awaited.sequence)
            else format('waits for %s, which is %s',
                        coalesce('sequence ' || front.sequence, 'event ' || front.event_id),
                        case front.state when 'held' then 'being released' else format('%s (%s)', front.state, front.reason) end)
       end as detail,
       case when p.state = 'held' then awaited.sequence end as waiting_for,
       p.attempts, p.topic, p.partition, p."offset", p.received_at,
       p.type, p.version, p.retry_at, p.request, p.record_key, p.headers, p.value, p.id
from holdfast.pending p
join holdfast.consumer c on c.id = p.consumer
left join holdfast.stream s on s.id = p.stream
left join lateral (
    select distinct on (f.line) f.line, f.id, f.turn, f.sequence, f.event_id, f.state, f.reason
    from (select * from holdfast.pending f
          where p.state = 'held' and f.line = p.line and f.turn > s.position
          order by f.turn limit 1) f
) front on front.line = p.line -- this shape lets PostgreSQL drop the join when nothing of it is selected
cross join lateral (
    select case when front.state <> 'held' or c.contract not in ('contiguous', 'chained') then front.sequence
                when c.contract = 'chained' then front.turn - 1
                else s.position + 1
           end as sequence
) awaited;
