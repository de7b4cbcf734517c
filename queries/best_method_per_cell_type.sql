-- The best method for each cell type in a benchmark.
-- Variables: benchmark_id (default: the latest).
select cell_type, entrant, method, reference, best_entrants.pearson, n_datasets
from best_entrants
join entrants using (benchmark_id, entrant)
where benchmark_id = coalesce(getvariable('benchmark_id')::integer, (from latest_benchmark))
order by cell_type;
