create table balances (account text primary key, cents bigint not null);
create table invoice_lines (account text not null, item text not null, cents bigint not null);
create table item_sales (item text primary key, sold bigint not null);
