-- The references that use a gene, and the cell types that it marks in each.
-- For the built-in reference, first run `mixtruth materialise --builtin`.
-- Variables: gene (default: CD8A).
select gene, reference, method, cell_type, value
from signatures
where upper(gene) = upper(coalesce(getvariable('gene')::varchar, 'CD8A'))
order by reference, method, value desc nulls last, cell_type;
