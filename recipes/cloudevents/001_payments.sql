create table payments (event_id text not null, order_no text not null, cents bigint not null);
