-- One method in every benchmark that it entered, newest first, scored on one fixed set of pairs.
-- The set holds the pairs that its newest benchmark ranked and that most of its entries cover.
-- An entry that lacks any of them has missing_pairs, and no score.
-- Variables: method (default: the best of the latest benchmark), benchmark_id (whose ranked pairs
-- to start from instead).
with chosen as (
    select coalesce(getvariable('method'), arg_min(method, rank)) as method
    from entrants
    join latest_benchmark using (benchmark_id)
),

method_scores as (
    from scores
    join chosen using (method)
    join benchmark_datasets using (benchmark_id, dataset)
),

baseline as (
    select coalesce(getvariable('benchmark_id')::integer, max(benchmark_id)) as benchmark_id
    from method_scores
    join ranked_pairs using (benchmark_id, digest, cell_type)
),

fixed_pairs as (
    select digest, cell_type
    from method_scores
    where (digest, cell_type) in (
        select (digest, cell_type) from ranked_pairs join baseline using (benchmark_id)
    )
    group by digest, cell_type
    qualify count(distinct (benchmark_id, entrant))
        = max(count(distinct (benchmark_id, entrant))) over ()
),

fixed_scores as (
    from method_scores join fixed_pairs using (digest, cell_type)
),

complete_entries as (
    select benchmark_id, entrant, avg(pearson) as pearson, avg(spearman) as spearman, avg(rmse) as rmse
    from (
        select
            benchmark_id, entrant, count(distinct (digest, cell_type)) as pair_count,
            avg(pearson) as pearson, avg(spearman) as spearman, avg(rmse) as rmse
        from fixed_scores
        group by benchmark_id, entrant, digest
    )
    group by benchmark_id, entrant
    having sum(pair_count) = (select count(*) from fixed_pairs)
),

dataset_draws as (
    select benchmark_id, entrant, draw, avg(value) as value
    from (
        select
            benchmark_id, entrant, dataset,
            generate_subscripts(draws, 1) as draw, unnest(draws) as value
        from bootstrap_draws
        semi join fixed_scores using (benchmark_id, entrant, dataset, cell_type)
        semi join complete_entries using (benchmark_id, entrant)
        where metric = 'pearson'
    )
    where isfinite(value)
    group by benchmark_id, entrant, dataset, draw
),

intervals as (
    select
        benchmark_id, entrant,
        quantile_cont(value, 0.025) as pearson_low, quantile_cont(value, 0.975) as pearson_high
    from (select benchmark_id, entrant, draw, avg(value) as value from dataset_draws group by all)
    group by benchmark_id, entrant
),

coverage as (
    select benchmark_id, entrant, count(distinct (digest, cell_type)) as pair_count
    from fixed_scores
    group by benchmark_id, entrant
),

versions as (
    select benchmark_id, entrant, max(method_version) as method_version, max(git_commit) as git_commit
    from benchmark_runs
    join run_provenance using (run_id)
    group by benchmark_id, entrant
)

select
    benchmark_id, created_at, code_version, datasets, entrant, reference, options, rank,
    complete_entries.pearson, intervals.pearson_low, intervals.pearson_high,
    complete_entries.spearman, complete_entries.rmse,
    (select count(*) from fixed_pairs) as fixed_pairs,
    (select count(*) from fixed_pairs) - coalesce(pair_count, 0) as missing_pairs,
    entrants.pearson as leaderboard_pearson, method_version, git_commit
from entrants
join chosen using (method)
join benchmarks using (benchmark_id)
left join complete_entries using (benchmark_id, entrant)
left join intervals using (benchmark_id, entrant)
left join coverage using (benchmark_id, entrant)
left join versions using (benchmark_id, entrant)
order by benchmark_id desc, entrant;
