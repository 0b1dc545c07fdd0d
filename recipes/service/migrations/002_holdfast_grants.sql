grant usage on schema holdfast to {{.role}};
grant select, insert, update, delete on all tables in schema holdfast to {{.role}};

-- For the tables that a later Holdfast adds.
alter default privileges in schema holdfast grant select, insert, update, delete on tables to {{.role}};
