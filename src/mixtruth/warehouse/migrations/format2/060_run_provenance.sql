-- Format 1 recorded only the dataset's metadata, and the code version of a built-in method.
CREATE TABLE run_provenance AS
SELECT
    run_id, versions.platform, versions.unit, scale, versions.tissue, as_is,
    CASE WHEN reference <> 'own' THEN code_version END AS method_version
FROM runs
JOIN dataset_versions AS versions USING (dataset_id)
LEFT JOIN matrices USING (matrix_id);
