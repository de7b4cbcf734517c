-- Format 1 scored substituted values without storing them. These are its rules.
CREATE TABLE substituted_values AS
WITH estimated AS (
    SELECT run_id, list(DISTINCT cell_type) AS types FROM run_values GROUP BY run_id
),
measured AS (
    SELECT
        dataset_id,
        list(DISTINCT cell_type) AS truth_types,
        bool_or(cell_type = 'macrophage' AND fraction > 0) AS has_macrophages
    FROM true_fractions
    GROUP BY dataset_id
),
scored_runs AS (
    SELECT DISTINCT benchmark_id, run_id, measure, tissue, types, truth_types, has_macrophages
    FROM benchmark_runs
    JOIN runs USING (run_id)
    JOIN dataset_versions USING (dataset_id)
    JOIN estimated USING (run_id)
    JOIN measured USING (dataset_id)
),
substitutions AS (
    SELECT
        benchmark_id, run_id, 'monocyte' AS target,
        CASE
            WHEN measure <> 'score' AND list_has_all(types, ['monocyte', 'macrophage'])
                THEN ['monocyte', 'macrophage']
            WHEN list_contains(types, 'monocyte') THEN NULL
            WHEN list_contains(types, 'monocytic') THEN ['monocytic']
            WHEN measure <> 'score' THEN ['macrophage']
        END AS parts
    FROM scored_runs
    WHERE list_contains(truth_types, 'monocyte') AND NOT has_macrophages
        AND tissue IS DISTINCT FROM 'tumour'
    UNION ALL
    SELECT benchmark_id, run_id, 'cancer', ['other']
    FROM scored_runs
    WHERE list_contains(truth_types, 'cancer') AND NOT list_contains(types, 'cancer')
)
SELECT benchmark_id, run_id, sample, target AS cell_type, sum(value) AS value
FROM substitutions JOIN run_values USING (run_id)
WHERE list_contains(parts, run_values.cell_type)
GROUP BY benchmark_id, run_id, sample, target, parts
HAVING count(*) = len(parts);
