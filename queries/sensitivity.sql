-- Limits of detection as fractions, in each background; 1 means never detected.
-- Variables: study_id (default: the latest sensitivity study).
with chosen as (
    select coalesce(getvariable('study_id')::integer, arg_max(study_id, last_asked_at)) as study_id
    from studies
    where study = 'sensitivity'
),

flattered as (
    select distinct entrant from study_leakage join chosen using (study_id)
)

select
    level,
    cell_type,
    entrant,
    max(detection_limit) filter (distribution = 'unconstrained') as unconstrained,
    max(detection_limit) filter (distribution = 'biological') as biological,
    entrant in (from flattered) as leakage
from detection_limits join chosen using (study_id)
group by level, cell_type, entrant
order by level, cell_type, unconstrained, biological, entrant;
