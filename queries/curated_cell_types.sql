-- How many curated GEO samples each cell type has, and how many a person has checked.
select
    cell_type,
    count(*) as n_samples,
    count(*) filter (assay = 'array') as n_arrays,
    count(*) filter (assay = 'rnaseq') as n_rnaseq,
    count(reviewer) as n_reviewed
from geo_curated
where cell_type is not null
group by cell_type
order by n_samples desc, cell_type;
