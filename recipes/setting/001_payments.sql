create table payments (order_no text not null, cents bigint not null);
