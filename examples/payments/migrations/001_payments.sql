create table payments (
    id       text primary key, -- the id of the request's message, and the provider's idempotency key
    order_id text not null,
    cents    bigint not null,
    state    text not null default 'requested' -- then 'charged' or 'declined'
);
