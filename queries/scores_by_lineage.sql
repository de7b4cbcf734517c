-- The scores of a cell type and all its subsets, such as every kind of T cell.
-- Variables: cell_type (default: t), benchmark_id (default: the latest).
select cell_type, distance, entrant, avg(pearson) as pearson, count(*) as n_datasets
from scores
join cell_type_ancestors using (cell_type)
where ancestor = coalesce(getvariable('cell_type')::varchar, 't')
    and benchmark_id = coalesce(getvariable('benchmark_id')::integer, (from latest_benchmark))
    and pearson is not null
group by cell_type, distance, entrant
order by distance, cell_type, pearson desc;
