-- name: AddLines :copyfrom
insert into invoice_lines (account, item, cents) values ($1, $2, $3);

-- name: CountSales :batchexec
insert into item_sales as s (item, sold) values ($1, 1)
on conflict (item) do update set sold = s.sold + 1;

-- name: Charge :one
insert into balances as b (account, cents) values ($1, $2)
on conflict (account) do update set cents = b.cents + excluded.cents
returning cents;
