-- Profiles a table for `clustersim init --profile`. It only reads, and it returns aggregates of a
-- sample: counts, quantiles, values that many rows share, and the start of the least and greatest string.
-- Save its result as CSV.
with sampled as (
    select {selected}
    from {table} tablesample ({rows} rows)
),
arrived as (
    select *, row_number() over (order by {arrival}, hash({columns})) as place from sampled
),
cells as (
{cells}
),
ranked as (
    select *,
        count(*) over (partition by column_name) as present,
        row_number() over (partition by column_name order by place) - 1 as arrival_rank,
        row_number() over (partition by column_name order by amount, label, place) - 1 as value_rank,
        rank() over (partition by column_name order by amount, label) as shared_rank
    from cells
    where amount is not null or label is not null
),
series as (
    select column_name, 'quantile' as stat, amount from ranked where amount is not null
    union all select column_name, 'lag', behind from ranked where behind is not null
    union all select column_name, 'displacement', cast(value_rank - arrival_rank as double) / present from ranked
),
ordered as (
    select *,
        row_number() over (partition by column_name, stat order by amount) - 1 as place,
        count(*) over (partition by column_name, stat) - 1 as last_place
    from series
),
marks as (
    select fraction, floor(fraction * last_place) as place, column_name, stat
    from (select distinct column_name, stat, last_place from ordered) as lengths
    cross join (values {fractions}) as fractions (fraction)
),
repeats as (
    select column_name, amount, label, count(*) as times, max(present) as present,
        min(arrival_rank) as first_rank, max(arrival_rank) as last_rank,
        row_number() over (partition by column_name order by count(*) desc, amount, label) as place
    from ranked
    group by column_name, amount, label
),
facts (column_name, stat, amount, label) as (
    select '', 'rows', cast(count(*) as double), cast({table_name} as varchar) from {table}
    union all select '', 'sampled', count(*), {arrival_name} from sampled
    union all select column_name, 'present', count(*), max(kind) from ranked group by column_name
    union all select column_name, 'correlation', corr(shared_rank, arrival_rank), null from ranked group by column_name having max(shared_rank) > 1
    union all select column_name, 'distinct', count(*), null from repeats group by column_name
    union all select column_name, 'once', count(case when times = 1 then 1 end), null from repeats group by column_name
    union all select column_name, 'twice', count(case when times = 2 then 1 end), null from repeats group by column_name
    union all select column_name, 'least', min(length(label)), ':' || left(min(label), {start_length}) from ranked where label is not null group by column_name
    union all select column_name, 'greatest', max(length(label)), ':' || left(max(label), {start_length}) from ranked where label is not null group by column_name
)
select column_name, stat, cast(null as double) as fraction, amount, label, cast(null as double) as first_seen, cast(null as double) as last_seen
from facts
union all
select marks.column_name, marks.stat, fraction, amount, null, null, null
from marks
join ordered on ordered.column_name = marks.column_name and ordered.stat = marks.stat and ordered.place = marks.place
union all
select column_name, 'frequent', cast(times as double) / present, amount, ':' || label,
    cast(first_rank as double) / present, cast(last_rank + 1 as double) / present
from repeats
where place <= {most_frequent} and times >= {least_repeats} and times * {rarest} >= present
order by 1, 2, 3, 4, 5;
