-- Two entrants of any benchmarks on the pairs that they share, with a paired bootstrap interval.
-- Variables: first and second (default: the two best of the latest benchmark), each
-- [BENCHMARK_ID/]ENTRANT, METHOD@VERSION or a run_id; types (A,B), bootstraps (1000), seed (0).
-- Without types, the pairs are the shared ones that either benchmark ranked, or else all shared.
-- The row without a dataset is the mean over cell types, then over datasets.
with selectors as (
    select 1 as side, getvariable('first')::varchar as selector
    union all
    select 2, getvariable('second')::varchar
),

entries as (
    select benchmark_id, entrant, entrants.method, rank, last_asked_at, run_id, method_version
    from entrants
    join benchmarks using (benchmark_id)
    join benchmark_runs using (benchmark_id, entrant)
    left join run_provenance using (run_id)
),

chosen as (
    select distinct on (side)
        side, benchmark_id, entrant,
        case when selector = run_id::varchar then run_id end as only_run_id
    from selectors
    join entries on case
        when selector is null then rank = side and benchmark_id = (from latest_benchmark)
        else regexp_replace(selector, '^benchmark-(\d+/)', '\1') in (
            entrant, benchmark_id || '/' || entrant, method || '@' || method_version, run_id::varchar
        )
    end
    order by side, last_asked_at desc, rank nulls last, entrant
),

side_values as (
    select side, dataset_id, digest, dataset, cell_type, sample, predicted, measured
    from scored_predictions
    join chosen using (benchmark_id, entrant)
    join benchmark_datasets using (benchmark_id, dataset)
    where run_id = coalesce(only_run_id, run_id)
),

shared_values as (
    select
        a.dataset_id, a.dataset, cell_type, sample, a.measured,
        a.predicted as first_value, b.predicted as second_value,
        case
            when getvariable('types') is null then (digest, cell_type) in (
                select (digest, cell_type) from ranked_pairs join chosen using (benchmark_id)
            )
            else list_contains(
                regexp_split_to_array(trim(getvariable('types')::varchar), '\s*,\s*'), cell_type
            )
        end as is_preferred
    from (from side_values where side = 1) as a
    join (
        select distinct on (digest, cell_type, sample) * from side_values where side = 2
    ) as b using (digest, cell_type, sample)
),

compared_values as (
    from shared_values
    qualify is_preferred or (getvariable('types') is null and not bool_or(is_preferred) over ())
),

-- As in a benchmark, a dataset with five subjects or more is resampled by subject.
sample_subjects as (
    select
        dataset_id, dataset, sample, nullif(value, '') as subject,
        count(distinct nullif(value, '')) over (partition by dataset_id) >= 5 as has_subjects
    from (select distinct dataset_id, dataset, sample from compared_values)
    left join (from sample_attributes where attribute = 'subject') using (dataset_id, sample)
),

units as (
    select
        dataset, sample,
        dense_rank() over (
            partition by dataset
            order by case when has_subjects then subject end,
                case when subject is null or not has_subjects then sample end
        ) - 1 as unit
    from sample_subjects
),

-- Draw 0 is the original dataset. MD5 gives the same draws in every version of DuckDB.
resamples as (
    select
        dataset, draw,
        case
            when draw = 0 then slot
            else md5_number_lower(concat_ws(' ', coalesce(getvariable('seed')::bigint, 0), dataset, draw, slot))
                % unit_count::ubigint
        end::bigint as unit
    from (
        select dataset, max(unit) + 1 as unit_count, unnest(range(max(unit) + 1)) as slot
        from units
        group by dataset
    )
    cross join (select unnest(range(coalesce(getvariable('bootstraps')::integer, 1000) + 1)) as draw)
),

-- A constant prediction has correlation 0; a draw with constant truth has none.
pair_scores as (
    select
        dataset, cell_type, draw,
        case when min(first_value) = max(first_value) then 0 else corr(first_value, measured) end
            as first_pearson,
        case when min(second_value) = max(second_value) then 0 else corr(second_value, measured) end
            as second_pearson
    from resamples
    join (from compared_values join units using (dataset, sample)) using (dataset, unit)
    group by dataset, cell_type, draw
    having min(measured) < max(measured)
),

dataset_scores as (
    select
        dataset, draw, count(*) as n_pairs,
        avg(first_pearson) as first_pearson, avg(second_pearson) as second_pearson
    from pair_scores
    group by dataset, draw
),

all_scores as (
    select
        draw, sum(n_pairs)::integer as n_pairs,
        avg(first_pearson) as first_pearson, avg(second_pearson) as second_pearson
    from dataset_scores
    group by draw
    union all by name
    select *, 1 as n_pairs from pair_scores
),

summary as (
    select
        dataset, cell_type,
        max(n_pairs) filter (draw = 0) as n_pairs,
        max(first_pearson) filter (draw = 0) as first_pearson,
        max(second_pearson) filter (draw = 0) as second_pearson,
        max(change) filter (draw = 0) as difference,
        quantile_cont(change, 0.025) filter (draw > 0) as low,
        quantile_cont(change, 0.975) filter (draw > 0) as high
    from (select *, second_pearson - first_pearson as change from all_scores)
    group by dataset, cell_type
)

-- Without shared pairs, the one row shows which entrants were found.
select first, second, summary.*
from (
    select
        max(benchmark_id || '/' || entrant) filter (side = 1) as first,
        max(benchmark_id || '/' || entrant) filter (side = 2) as second
    from chosen
)
left join summary on true
order by dataset nulls first, cell_type;
