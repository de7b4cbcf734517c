-- The leaderboard of a cross-validation, pooled over its folds, with each entrant's worst fold.
-- Variables: study_id (default: the latest cross-validation).
with chosen as (
    select coalesce(getvariable('study_id')::integer, arg_max(study_id, last_asked_at)) as study_id
    from studies
    where study = 'cross-validation'
),

folds as (
    select benchmark_id, dataset from cross_validation_folds join chosen using (study_id)
),

by_fold as (
    select benchmark_id, entrant, dataset, avg(pearson) as pearson
    from entrant_scores join folds using (benchmark_id, dataset)
    where ranked
    group by benchmark_id, entrant, dataset
),

worst as (
    select benchmark_id, entrant, count(*) as n_folds, min(pearson) as worst_fold_pearson
    from by_fold
    group by benchmark_id, entrant
)

select
    rank, entrant, pearson, pearson_low, pearson_high, spearman, rmse, tied,
    n_folds, worst_fold_pearson, leakage, note, benchmark_id
from leaderboard left join worst using (benchmark_id, entrant)
where benchmark_id in (select benchmark_id from folds)
order by rank nulls last, pearson desc nulls last, entrant;
