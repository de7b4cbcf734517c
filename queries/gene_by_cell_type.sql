-- One gene in each purified cell type, per million, without flagged samples.
-- For the built-in profiles, first run `mixtruth materialise --builtin`.
-- Variables: gene (default: CD8A).
select
    gene, cell_type, profile_set, unit, count(*) as n_samples,
    median(value) as median, min(value) as min, max(value) as max
from normalised_profile_expression
where upper(gene) = upper(coalesce(getvariable('gene')::varchar, 'CD8A'))
group by gene, cell_type, profile_set, unit
order by median desc, cell_type, profile_set;
