-- What operators have decided about single records, for a rebuild to repeat. It
-- outlasts the inbox's retention.
create table holdfast.decision (
    first_copy  uuid,             -- the inbox id of its event id; null for an unreadable record
    fingerprint uuid,
    record_time timestamptz,
    "offset"    bigint not null,
    partition   integer not null,
    consumer    integer not null,
    -- 'skip': settled in its turn, without effect. 'discard': dropped, and it moved no position.
    -- 'force': run outside the order. 'bequeath': unsettled at a swap, and left to the successor.
    -- 'settled': settled at a swap, but not yet by the successor.
    verb        text not null,
    event_id    text,
    topic       text not null
);

create index decision_event on holdfast.decision (first_copy);
create index decision_unreadable on holdfast.decision (consumer, partition, "offset") where first_copy is null;
