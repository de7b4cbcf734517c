-- Spillover of each method and cell type, with the purified type that it is most overestimated in.
-- Variables: study_id (default: the latest specificity study).
with chosen as (
    select coalesce(getvariable('study_id')::integer, arg_max(study_id, last_asked_at)) as study_id
    from studies
    where study = 'specificity'
),

by_purified_type as (
    select entrant, cell_type, purified_type, avg(z) as z
    from spillover_samples join chosen using (study_id)
    where background
    group by entrant, cell_type, purified_type
),

worst as (
    select
        entrant,
        cell_type,
        first(purified_type order by z desc, purified_type) filter (z > 0) as worst_type,
        max(z) as worst_z
    from by_purified_type
    group by entrant, cell_type
),

flattered as (
    select distinct entrant from study_leakage join chosen using (study_id)
)

select
    cell_type, entrant, spillover.spillover, own_signal, worst_type, worst_z,
    entrant in (from flattered) as leakage
from spillover join chosen using (study_id) join worst using (entrant, cell_type)
order by cell_type, spillover.spillover, entrant;
