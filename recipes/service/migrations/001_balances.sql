create table balances (account text primary key, cents bigint not null);
grant select, insert, update on balances to {{.role}};
