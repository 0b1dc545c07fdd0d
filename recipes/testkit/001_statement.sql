create table statement (
    account text,
    number  bigint,
    balance bigint not null check (balance >= 0),
    primary key (account, number)
);
