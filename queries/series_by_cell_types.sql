-- The GEO series that cover the most cell types, and so make the least confounded references.
-- Variables: assay (array or rnaseq; default: both).
select gse, assay, n_cell_types, n_samples, cell_types, title
from geo_series_table
where getvariable('assay') is null or assay = getvariable('assay')::varchar
order by n_cell_types desc, n_samples desc, gse;
