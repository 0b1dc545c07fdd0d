create table entries (
    line    bigint generated always as identity,
    account text not null,
    number  bigint not null,
    cents   bigint not null
);
