-- The service's own state. The table stock is a projection of its events.
-- Where the table exists no DDL runs, so the service's role needs no right to it.
do $$ begin
    if to_regclass('stock_service_stocks') is null then
        -- "if not exists" alone fails when two instances start at once.
        perform pg_advisory_xact_lock(hashtext('stock_service_stocks'));
        create table if not exists stock_service_stocks (
            stock_id   text primary key,
            product_id text not null,
            quantity   bigint not null
        ) with (fillfactor = 80);
    end if;
end $$;
