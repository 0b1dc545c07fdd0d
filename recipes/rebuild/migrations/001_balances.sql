create table balances_1 (account text primary key, cents bigint not null);

-- Readers use the view, so that a swap can lead them elsewhere.
create view balances as select * from balances_1;
