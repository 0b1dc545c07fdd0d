create table payments (order_no text not null, cents bigint not null, currency text not null);
