-- The samples with the largest errors: often a swapped label or a failed library.
-- Predictions and truth are standardised per cell type, so that scores count as well as fractions.
-- Variables: benchmark_id (default: the latest), samples (default: 20).
with chosen_runs as (
    select run_id, dataset_id, dataset
    from benchmark_runs
    join runs using (run_id)
    where benchmark_id = coalesce(getvariable('benchmark_id')::integer, (from latest_benchmark))
),

pairs as (
    select run_id, dataset, sample, cell_type, value, fraction
    from chosen_runs
    join run_values using (run_id)
    join true_fractions using (dataset_id, sample, cell_type)
),

misses as (
    select
        run_id, dataset, sample, cell_type,
        abs(
            (value - avg(value) over series) / nullif(stddev_samp(value) over series, 0)
            - (fraction - avg(fraction) over series) / nullif(stddev_samp(fraction) over series, 0)
        ) as miss
    from pairs
    window series as (partition by run_id, cell_type)
)

select
    dataset,
    sample,
    avg(miss) as mean_miss_in_sd,
    arg_max(cell_type, miss) as worst_cell_type,
    count(distinct run_id) as n_methods
from misses
group by dataset, sample
order by mean_miss_in_sd desc nulls last, dataset, sample
limit coalesce(getvariable('samples')::integer, 20);
