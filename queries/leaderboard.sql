-- The ranking of a benchmark, with intervals, ties and leakage marks.
-- Variables: benchmark_id (default: the latest).
select
    benchmark_id, rank, entrant, method, reference,
    pearson, pearson_low, pearson_high, spearman, rmse,
    bayes_factor, tied, n_pairs, leakage, note
from leaderboard
where benchmark_id = coalesce(getvariable('benchmark_id')::integer, (from latest_benchmark))
order by rank nulls last, pearson desc nulls last, entrant;
