create table if not exists document_approvals (
    document_id       text primary key,
    approved_revision bigint not null,
    approval_ref      text not null,
    approved_at       timestamptz not null
) with (fillfactor = 50);

-- These have no unique constraint on event_id: the inbox alone keeps them free of doubles.

create table if not exists approval_history (
    event_id          text not null,
    document_id       text not null,
    document_sequence bigint not null,
    approved_revision bigint not null
);

create table if not exists approval_followups (
    event_id    text not null,
    document_id text not null
);

create table if not exists approval_audit (
    event_id    text not null,
    document_id text not null,
    occurred_at timestamptz not null,
    received_at timestamptz not null
);
