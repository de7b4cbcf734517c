-- Whether each cell type is estimated worse in a dataset than in the others, over all methods.
-- Variables: study_id (default: the latest context study).
with chosen as (
    select coalesce(getvariable('study_id')::integer, arg_max(study_id, last_asked_at)) as study_id
    from studies
    where study = 'context'
),

correlations as (
    select study_id, cell_type, dataset, avg(pearson) as pearson
    from context_scores join chosen using (study_id)
    group by study_id, cell_type, dataset
)

select
    cell_type, dataset, context, n_entrants, pearson,
    mean as difference, low, high, p_one_sided_holm,
    context_anova.p as anova_p
from correlations
join context_effects using (study_id, cell_type, dataset)
join context_anova using (study_id, cell_type)
order by cell_type, context desc, dataset;
