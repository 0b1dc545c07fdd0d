create table balances_2 (account text primary key, cents bigint not null, bookings bigint not null);
