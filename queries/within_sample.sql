-- Scores across the cell types of one sample, and who ties with the best.
-- Variables: study_id (default: the latest within-sample study).
with chosen as (
    select coalesce(getvariable('study_id')::integer, arg_max(study_id, last_asked_at)) as study_id
    from studies
    where study = 'within-sample'
),

flattered as (
    select distinct entrant from study_leakage join chosen using (study_id)
)

select
    level,
    entrant,
    max(score) filter (metric = 'pearson') as pearson,
    max(score) filter (metric = 'spearman') as spearman,
    max(score) filter (metric = 'rmse') as rmse,
    string_agg(metric, ', ' order by metric) filter (best) as best_in,
    string_agg(metric, ', ' order by metric) filter (tied) as tied_in,
    entrant in (from flattered) as leakage
from within_sample_ties join chosen using (study_id)
group by level, entrant
order by level, pearson desc, entrant;
