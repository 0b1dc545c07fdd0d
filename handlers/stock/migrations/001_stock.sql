-- Half of each page stays free, so that a batch can update all its rows in place.
create table if not exists stock (
    stock_id   text primary key,
    product_id text not null,
    quantity   bigint not null
) with (fillfactor = 50);
