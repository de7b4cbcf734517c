-- The purified samples that went into a simulated mixture.
-- Variables: dataset (default: the newest simulated one) and sample (default: its first mixture).
-- A cell type has several rows where its profile is a median or a sum of samples.
WITH chosen_dataset AS (
    SELECT coalesce(getvariable('dataset')::VARCHAR, arg_max(dataset, dataset_id)) AS dataset
    FROM datasets
    JOIN designs USING (dataset_id)
),

accessions AS (
    SELECT profile_set_id, sample AS profile_sample, value AS gsm
    FROM profile_attributes
    WHERE attribute = 'gsm'
)

SELECT
    cell_type, fraction, profile_set, profile_sample, donor, gsm, share, mrna_share,
    dataset, sample, design, seed
FROM mixtures
JOIN chosen_dataset USING (dataset)
LEFT JOIN accessions USING (profile_set_id, profile_sample)
WHERE coalesce(sample = getvariable('sample')::VARCHAR, sample_index = 0)
ORDER BY fraction DESC, cell_type, profile_sample;
