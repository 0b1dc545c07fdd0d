-- The service's own state. The table stock is a projection of its events.
create table stock_service_stocks (
    stock_id   text primary key,
    product_id text not null,
    quantity   bigint not null
) with (fillfactor = 80);
