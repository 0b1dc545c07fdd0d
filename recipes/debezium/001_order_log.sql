create table order_log (order_no text not null, status text not null);
