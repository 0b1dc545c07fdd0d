create table entries (account text not null, number bigint not null, cents bigint not null);
