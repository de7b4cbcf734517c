-- The values behind each score: one row per entrant, dataset, cell type and sample.
-- Variables: benchmark_id (default: the latest), entrant, dataset and cell_type (default: all).
select entrant, dataset, cell_type, sample, predicted, measured
from scored_predictions
where benchmark_id = coalesce(getvariable('benchmark_id')::integer, (from latest_benchmark))
    and entrant = coalesce(getvariable('entrant')::varchar, nullif(entrant, 'consensus'))
    and dataset = coalesce(getvariable('dataset')::varchar, dataset)
    and cell_type = coalesce(getvariable('cell_type')::varchar, cell_type)
order by entrant, dataset, cell_type, sample;
