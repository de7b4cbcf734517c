-- The correlation of one gene's stored values with each known fraction, per dataset.
-- For a simulated dataset, first run `mixtruth materialise DATASET`.
-- Variables: gene (default: CD8A).
select gene, dataset, cell_type, count(*) as n_samples, corr(value, fraction) as pearson
from expression
join truth using (dataset, sample)
where upper(gene) = upper(coalesce(getvariable('gene')::varchar, 'CD8A')) and value is not null
group by gene, dataset, cell_type
having min(value) < max(value) and min(fraction) < max(fraction)
order by dataset, pearson desc;
