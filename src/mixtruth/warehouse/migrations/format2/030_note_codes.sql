-- Format 1 stored only the messages of notes.

CREATE OR REPLACE TABLE matrices AS
SELECT *, ['unclassified' FOR _ IN notes] AS note_codes, ['info' FOR _ IN notes] AS note_severities
FROM matrices;

CREATE OR REPLACE TABLE runs AS
SELECT *, ['unclassified' FOR _ IN notes] AS note_codes, ['info' FOR _ IN notes] AS note_severities
FROM runs;

CREATE OR REPLACE TABLE benchmarks AS
SELECT *, ['unclassified' FOR _ IN notes] AS note_codes, ['info' FOR _ IN notes] AS note_severities
FROM benchmarks;

CREATE OR REPLACE TABLE designs AS
SELECT *, ['unclassified' FOR _ IN notes] AS note_codes, ['info' FOR _ IN notes] AS note_severities
FROM designs;

CREATE OR REPLACE TABLE trained_references AS
SELECT *, ['unclassified' FOR _ IN notes] AS note_codes, ['info' FOR _ IN notes] AS note_severities
FROM trained_references;

-- Reports show a leakage note as a warning, and its wording in format 1 was fixed.
CREATE OR REPLACE TABLE study_notes AS
SELECT
    *,
    CASE WHEN note LIKE 'Flattered by leakage%' THEN 'leakage' ELSE 'unclassified' END AS code,
    CASE WHEN code = 'leakage' THEN 'warning' ELSE 'info' END AS severity
FROM study_notes;
