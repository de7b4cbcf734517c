-- Format 1 kept a comparison's dataset only in its runs.
ALTER TABLE group_differences ADD COLUMN dataset VARCHAR;
UPDATE group_differences SET dataset = (
    SELECT any_value(runs.dataset)
    FROM study_runs JOIN runs USING (run_id)
    WHERE study_runs.study_id = group_differences.study_id
);
