-- The purified samples behind a trained reference, with their GEO accessions.
-- Variables: reference (default: the newest), or run_id for the reference as that run used it.
with chosen as (
    select reference_id, reference
    from reference_fingerprints
    where case
        when getvariable('run_id') is not null then (reference, method, fingerprint) in (
            select (reference, method, fingerprint) from runs
            where run_id = getvariable('run_id')::integer
        )
        else reference = coalesce(getvariable('reference')::varchar, reference)
    end
    order by reference_id desc
    limit 1
)

select reference, role, profile_set, sample, cell_type, donor, gsm, gse
from training_samples
join chosen using (reference_id)
order by role desc, profile_set, cell_type, sample;
