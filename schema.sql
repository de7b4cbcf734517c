-- The warehouse: the one definition of its tables, keys, checks and views.
-- DuckDB cannot delete a parent that a foreign key names in the same transaction as its children,
-- so keys are declared only to parents that are never deleted. Large tables have no primary key,
-- which would cost several times their size and load time.
-- src/mixtruth/warehouse/migrations/__init__.py says which changes require a migration step.

CREATE TABLE workspace (
    workspace_id UUID NOT NULL DEFAULT uuid(),
    format_version INTEGER NOT NULL CHECK (format_version >= 1)
);
COMMENT ON TABLE workspace IS 'One row: the identity of this workspace and its format version.';

-- Expression ------------------------------------------------------------------------------------

CREATE SEQUENCE matrix_ids;
CREATE TABLE matrices (
    matrix_id INTEGER PRIMARY KEY DEFAULT nextval('matrix_ids'),
    checksum VARCHAR NOT NULL,
    platform VARCHAR NOT NULL CHECK (platform IN ('rnaseq', 'array')),
    unit VARCHAR NOT NULL CHECK (unit IN ('tpm', 'fpkm', 'counts', 'cpm', 'umi', 'intensity')),
    scale VARCHAR NOT NULL CHECK (scale IN ('linear', 'log2', 'log10', 'transformed')),
    log_offset DOUBLE NOT NULL,
    tissue VARCHAR CHECK (tissue IN ('blood', 'tumour', 'solid')),
    as_is BOOLEAN NOT NULL,
    notes VARCHAR[] NOT NULL,
    species VARCHAR CHECK (species IN ('human', 'mouse', 'rat')),
    note_codes VARCHAR[] NOT NULL,
    note_severities VARCHAR[] NOT NULL
);
COMMENT ON TABLE matrices IS 'The metadata of each stored expression matrix.';
COMMENT ON COLUMN matrices.checksum IS 'SHA-256 of the values, checked whenever they are read.';
COMMENT ON COLUMN matrices.log_offset IS 'What was added before taking logs.';
COMMENT ON COLUMN matrices.notes IS 'What was inferred about the input or done to it.';
COMMENT ON COLUMN matrices.species IS 'NULL if it was neither declared nor inferable from the gene ids.';
COMMENT ON COLUMN matrices.note_codes IS 'With note_severities, the code and severity of each element of notes.';

CREATE TABLE matrix_genes (
    matrix_id INTEGER NOT NULL,
    gene_index INTEGER NOT NULL,
    gene VARCHAR NOT NULL
);
COMMENT ON TABLE matrix_genes IS 'The rows of each matrix.';

CREATE TABLE matrix_samples (
    matrix_id INTEGER NOT NULL,
    sample_index INTEGER NOT NULL,
    sample VARCHAR NOT NULL
);
COMMENT ON TABLE matrix_samples IS 'The columns of each matrix.';

CREATE TABLE matrix_values (
    matrix_id INTEGER NOT NULL,
    sample_index INTEGER NOT NULL,
    gene_index INTEGER NOT NULL,
    value FLOAT
);
COMMENT ON TABLE matrix_values IS 'Every value, a sample at a time, in the unit and scale of its matrix.';

-- Cell types ------------------------------------------------------------------------------------

CREATE TABLE cell_type_trees (
    tree_id VARCHAR NOT NULL,
    node_index INTEGER NOT NULL,
    cell_type VARCHAR NOT NULL,
    label VARCHAR NOT NULL,
    parent VARCHAR,
    major BOOLEAN NOT NULL,
    ontology_id VARCHAR,
    challenge_name VARCHAR,
    aliases VARCHAR[] NOT NULL,
    PRIMARY KEY (tree_id, cell_type)
);
COMMENT ON TABLE cell_type_trees IS 'The nodes of each distinct cell-type tree, parents before their children.';
COMMENT ON COLUMN cell_type_trees.tree_id IS 'A digest of the nodes of the tree.';
COMMENT ON COLUMN cell_type_trees.major IS 'Whether the total of the parent is undefined without this type.';
COMMENT ON COLUMN cell_type_trees.ontology_id IS 'The Cell Ontology term, such as CL:0000236.';

CREATE VIEW cell_type_ancestors AS
WITH RECURSIVE lineage (tree_id, cell_type, ancestor, distance) AS (
    SELECT tree_id, cell_type, cell_type, 0 FROM cell_type_trees
    UNION ALL
    SELECT lineage.tree_id, lineage.cell_type, nodes.parent, distance + 1
    FROM lineage
    JOIN cell_type_trees AS nodes ON nodes.tree_id = lineage.tree_id AND nodes.cell_type = ancestor
    WHERE nodes.parent IS NOT NULL
)
SELECT cell_type, ancestor, min(distance) AS distance FROM lineage GROUP BY cell_type, ancestor;
COMMENT ON VIEW cell_type_ancestors IS 'Each cell type with itself (distance 0) and every type that contains it in any stored tree.';

-- Datasets --------------------------------------------------------------------------------------

CREATE SEQUENCE dataset_ids;
CREATE TABLE dataset_versions (
    dataset_id INTEGER PRIMARY KEY DEFAULT nextval('dataset_ids'),
    dataset VARCHAR NOT NULL CHECK (dataset <> ''),
    origin VARCHAR NOT NULL,
    matrix_id INTEGER,
    digest VARCHAR NOT NULL,
    platform VARCHAR NOT NULL,
    unit VARCHAR NOT NULL,
    tissue VARCHAR,
    n_genes INTEGER NOT NULL CHECK (n_genes > 0),
    n_samples INTEGER NOT NULL CHECK (n_samples > 0),
    truth_kind VARCHAR CHECK (truth_kind IN ('cells', 'mrna', 'relative')),
    sources VARCHAR[] NOT NULL,
    created_at TIMESTAMP NOT NULL,
    removed_at TIMESTAMP,
    species VARCHAR CHECK (species IN ('human', 'mouse', 'rat')),
    tree_id VARCHAR NOT NULL
);
COMMENT ON TABLE dataset_versions IS 'Every dataset ever added. A removed or replaced one loses its expression and keeps its results.';
COMMENT ON COLUMN dataset_versions.origin IS 'The file name, citation or design that it came from.';
COMMENT ON COLUMN dataset_versions.matrix_id IS 'NULL for mixtures that are stored as their recipe.';
COMMENT ON COLUMN dataset_versions.digest IS 'SHA-256 of its expression, truth, samples and sources.';
COMMENT ON COLUMN dataset_versions.truth_kind IS 'Shares of cells, shares of mRNA, or values that only compare samples; NULL without truth.';
COMMENT ON COLUMN dataset_versions.sources IS 'Profile sets that it was mixed from or shares donors with.';
COMMENT ON COLUMN dataset_versions.created_at IS 'UTC, as is every time in the warehouse.';
COMMENT ON COLUMN dataset_versions.tree_id IS 'The tree in cell_type_trees that its truth refers to.';

CREATE TABLE dataset_samples (
    dataset_id INTEGER NOT NULL,
    sample_index INTEGER NOT NULL,
    sample VARCHAR NOT NULL
);
COMMENT ON TABLE dataset_samples IS 'The samples of each dataset, in order.';

CREATE TABLE sample_attributes (
    dataset_id INTEGER NOT NULL,
    sample VARCHAR NOT NULL,
    attribute VARCHAR NOT NULL,
    value VARCHAR NOT NULL
);
COMMENT ON TABLE sample_attributes IS 'The sample table of each dataset, one row per filled cell. The attribute "subject" names the person.';

CREATE TABLE true_fractions (
    dataset_id INTEGER NOT NULL,
    sample VARCHAR NOT NULL,
    cell_type VARCHAR NOT NULL,
    fraction DOUBLE NOT NULL CHECK (isfinite(fraction))
);
COMMENT ON TABLE true_fractions IS 'Known fractions. No row means not measured. A type and its subsets may both appear.';

CREATE VIEW datasets AS
SELECT * EXCLUDE (removed_at) FROM dataset_versions WHERE removed_at IS NULL;
COMMENT ON VIEW datasets IS 'The datasets that are in the workspace now.';

CREATE VIEW truth AS
SELECT dataset_id, dataset, sample, cell_type, fraction
FROM true_fractions JOIN datasets USING (dataset_id);
COMMENT ON VIEW truth IS 'Known fractions of the current datasets.';

CREATE VIEW dataset_cell_types AS
SELECT dataset_id, dataset, cell_type, label, parent, ontology_id
FROM datasets JOIN cell_type_trees USING (tree_id);
COMMENT ON VIEW dataset_cell_types IS 'The cell-type tree of each current dataset.';

CREATE TABLE materialised_datasets (
    dataset_id INTEGER NOT NULL,
    matrix_id INTEGER NOT NULL
);
COMMENT ON TABLE materialised_datasets IS 'The expression of simulated datasets that `mixtruth materialise` stored for SQL. Methods still read the recipe.';

CREATE VIEW expression AS
SELECT dataset, sample, gene, value
FROM (
    SELECT dataset, coalesce(datasets.matrix_id, materialised_datasets.matrix_id) AS matrix_id
    FROM datasets LEFT JOIN materialised_datasets USING (dataset_id)
)
JOIN matrix_values USING (matrix_id)
JOIN matrix_genes USING (matrix_id, gene_index)
JOIN matrix_samples USING (matrix_id, sample_index);
COMMENT ON VIEW expression IS 'Stored expression by dataset, sample and gene.';

-- Runs ------------------------------------------------------------------------------------------

CREATE SEQUENCE run_ids;
CREATE TABLE runs (
    run_id INTEGER PRIMARY KEY DEFAULT nextval('run_ids'),
    run_key VARCHAR NOT NULL,
    dataset_id INTEGER NOT NULL,
    dataset VARCHAR NOT NULL,
    method VARCHAR NOT NULL,
    reference VARCHAR NOT NULL,
    fingerprint VARCHAR NOT NULL,
    options VARCHAR NOT NULL,
    level VARCHAR NOT NULL CHECK (level IN ('coarse', 'fine', 'all', 'native')),
    seed BIGINT NOT NULL,
    code_version VARCHAR NOT NULL,
    status VARCHAR NOT NULL CHECK (status IN ('finished', 'skipped', 'failed')),
    reason VARCHAR,
    used_options VARCHAR,
    measure VARCHAR,
    cell_types VARCHAR[] NOT NULL,
    detail_names VARCHAR[] NOT NULL,
    notes VARCHAR[] NOT NULL,
    log VARCHAR,
    seconds DOUBLE NOT NULL CHECK (seconds >= 0),
    created_at TIMESTAMP NOT NULL,
    note_codes VARCHAR[] NOT NULL,
    note_severities VARCHAR[] NOT NULL,
    tree_id VARCHAR,
    CHECK ((status = 'finished') = (reason IS NULL)),
    CHECK ((status = 'finished') = (measure IS NOT NULL))
);
COMMENT ON TABLE runs IS 'One method with one reference on one dataset.';
COMMENT ON COLUMN runs.run_key IS 'Digest of the input, method, reference, options, seed and code version; the cache key.';
COMMENT ON COLUMN runs.fingerprint IS 'Checksum of the reference, or of the code of a user''s own method.';
COMMENT ON COLUMN runs.options IS 'The requested options, as a JSON object.';
COMMENT ON COLUMN runs.used_options IS 'The effective options, including defaults and values inferred from the data.';
COMMENT ON COLUMN runs.reason IS 'Why it was skipped or failed.';
COMMENT ON COLUMN runs.measure IS 'cell fraction, mRNA fraction, relative fraction or score.';
COMMENT ON COLUMN runs.notes IS 'What was done to the input, and what to keep in mind about the result.';
COMMENT ON COLUMN runs.log IS 'What a user''s own method printed, or the traceback of a failure.';
COMMENT ON COLUMN runs.note_codes IS 'With note_severities, the code and severity of each element of notes.';
COMMENT ON COLUMN runs.tree_id IS 'The tree in cell_type_trees that its estimates refer to; NULL unless it finished.';

CREATE TABLE run_provenance (
    run_id INTEGER NOT NULL,
    platform VARCHAR,
    unit VARCHAR,
    scale VARCHAR,
    tissue VARCHAR,
    species VARCHAR,
    as_is BOOLEAN,
    method_version VARCHAR,
    source VARCHAR,
    source_code VARCHAR,
    git_commit VARCHAR,
    git_dirty BOOLEAN,
    libraries VARCHAR
);
COMMENT ON TABLE run_provenance IS 'The input metadata, code and libraries of each run. NULL is unknown or not applicable.';
COMMENT ON COLUMN run_provenance.method_version IS 'The declared version of a user''s own method; the code version for a built-in one.';
COMMENT ON COLUMN run_provenance.source IS 'The function, command or predictions file of a user''s own method.';
COMMENT ON COLUMN run_provenance.source_code IS 'The text of its file or, if it is defined in a running script or notebook, of the function.';
COMMENT ON COLUMN run_provenance.git_commit IS 'The HEAD of the repository that holds that file.';
COMMENT ON COLUMN run_provenance.git_dirty IS 'Whether that file is untracked, or any tracked file differs from git_commit.';
COMMENT ON COLUMN run_provenance.libraries IS 'A JSON object of versions by library name.';

CREATE TABLE run_values (
    run_id INTEGER NOT NULL,
    sample VARCHAR NOT NULL,
    cell_type VARCHAR NOT NULL,
    value DOUBLE NOT NULL
);
COMMENT ON TABLE run_values IS 'What each run estimated. No row means not estimated, which is not zero.';

CREATE TABLE run_details (
    run_id INTEGER NOT NULL,
    sample VARCHAR NOT NULL,
    detail VARCHAR NOT NULL,
    value DOUBLE,
    text VARCHAR
);
COMMENT ON TABLE run_details IS 'Intervals, p-values and measures of fit (value), and flags (text), per sample.';

CREATE TABLE run_coverage (
    run_id INTEGER NOT NULL,
    output VARCHAR NOT NULL,
    wanted INTEGER NOT NULL,
    found INTEGER NOT NULL
);
COMMENT ON TABLE run_coverage IS 'The reference genes of each output (wanted), and how many of them the dataset has (found).';

CREATE VIEW predictions AS
SELECT run_id, dataset_id, dataset, method, reference, measure, sample, cell_type, value
FROM run_values JOIN runs USING (run_id);
COMMENT ON VIEW predictions IS 'Every estimate of every run. To compare with the truth, use scored_predictions.';

-- Benchmarks ------------------------------------------------------------------------------------

CREATE SEQUENCE benchmark_ids;
CREATE TABLE benchmarks (
    benchmark_id INTEGER PRIMARY KEY DEFAULT nextval('benchmark_ids'),
    benchmark_key VARCHAR NOT NULL,
    datasets VARCHAR[] NOT NULL,
    level VARCHAR CHECK (level IN ('coarse', 'fine')),
    types VARCHAR[],
    n_bootstraps INTEGER NOT NULL CHECK (n_bootstraps >= 0),
    seed BIGINT NOT NULL,
    code_version VARCHAR NOT NULL,
    notes VARCHAR[] NOT NULL,
    created_at TIMESTAMP NOT NULL,
    last_asked_at TIMESTAMP NOT NULL,
    note_codes VARCHAR[] NOT NULL,
    note_severities VARCHAR[] NOT NULL
);
COMMENT ON TABLE benchmarks IS 'One comparison of methods on datasets with truth.';
COMMENT ON COLUMN benchmarks.notes IS 'The basis of the ranking, and what was excluded from it.';
COMMENT ON COLUMN benchmarks.last_asked_at IS 'A repeat updates this time instead of adding a benchmark.';
COMMENT ON COLUMN benchmarks.note_codes IS 'With note_severities, the code and severity of each element of notes.';

CREATE TABLE entrants (
    benchmark_id INTEGER NOT NULL,
    entrant VARCHAR NOT NULL,
    method VARCHAR NOT NULL,
    reference VARCHAR NOT NULL,
    options VARCHAR NOT NULL,
    rank INTEGER CHECK (rank >= 1),
    pearson DOUBLE CHECK (abs(pearson) <= 1.000001),
    pearson_low DOUBLE,
    pearson_high DOUBLE,
    spearman DOUBLE CHECK (abs(spearman) <= 1.000001),
    spearman_low DOUBLE,
    spearman_high DOUBLE,
    rmse DOUBLE CHECK (rmse >= 0),
    bayes_factor DOUBLE CHECK (bayes_factor >= 0),
    tied BOOLEAN,
    spearman_bayes_factor DOUBLE CHECK (spearman_bayes_factor >= 0),
    pearson_mean DOUBLE,
    pearson_median DOUBLE,
    spearman_mean DOUBLE,
    spearman_median DOUBLE,
    n_pairs INTEGER,
    leakage VARCHAR,
    note VARCHAR,
    PRIMARY KEY (benchmark_id, entrant)
);
COMMENT ON TABLE entrants IS 'Each method, reference and set of options in a benchmark, and its overall score.';
COMMENT ON COLUMN entrants.rank IS 'NULL if unranked; the note says why.';
COMMENT ON COLUMN entrants.pearson IS 'Mean over cell types, then over datasets.';
COMMENT ON COLUMN entrants.pearson_low IS 'With pearson_high, the 95% bootstrap interval.';
COMMENT ON COLUMN entrants.pearson_mean IS 'With the next three, a summary of the draws, as the Challenge reported.';
COMMENT ON COLUMN entrants.rmse IS 'NULL for scores, which are not fractions.';
COMMENT ON COLUMN entrants.bayes_factor IS 'Draws that the best entrant wins over draws that this one wins. Up to 3 is a tie.';
COMMENT ON COLUMN entrants.n_pairs IS 'The (dataset, cell type) pairs behind the score.';
COMMENT ON COLUMN entrants.leakage IS 'Datasets that came from a source that the reference was trained on.';

CREATE TABLE benchmark_runs (
    benchmark_id INTEGER NOT NULL,
    entrant VARCHAR NOT NULL,
    run_id INTEGER NOT NULL,
    shared_sources VARCHAR[] NOT NULL
);
COMMENT ON TABLE benchmark_runs IS 'The runs behind each entrant.';
COMMENT ON COLUMN benchmark_runs.shared_sources IS 'Sources of both the dataset and the reference; they inflate the score.';

CREATE TABLE entrant_scores (
    benchmark_id INTEGER NOT NULL,
    entrant VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    cell_type VARCHAR NOT NULL,
    n_samples INTEGER NOT NULL,
    pearson DOUBLE CHECK (abs(pearson) <= 1.000001),
    pearson_low DOUBLE,
    pearson_high DOUBLE,
    spearman DOUBLE CHECK (abs(spearman) <= 1.000001),
    rmse DOUBLE CHECK (rmse >= 0),
    ranked BOOLEAN NOT NULL
);
COMMENT ON TABLE entrant_scores IS 'One score per entrant, dataset and cell type. NULL is undefined.';
COMMENT ON COLUMN entrant_scores.ranked IS 'Whether it counts towards the leaderboard.';

CREATE TABLE substituted_values (
    benchmark_id INTEGER NOT NULL,
    run_id INTEGER NOT NULL,
    sample VARCHAR NOT NULL,
    cell_type VARCHAR NOT NULL,
    value DOUBLE NOT NULL
);
COMMENT ON TABLE substituted_values IS 'Values that a benchmark scored instead of those in run_values, such as monocytes plus macrophages for monocytes in blood.';

CREATE TABLE bootstrap_draws (
    benchmark_id INTEGER NOT NULL,
    entrant VARCHAR NOT NULL,
    dataset VARCHAR,
    cell_type VARCHAR,
    metric VARCHAR NOT NULL CHECK (metric IN ('pearson', 'spearman', 'rmse')),
    draws DOUBLE[] NOT NULL
);
COMMENT ON TABLE bootstrap_draws IS 'Each score in every resample. Draws at one position are paired across entrants.';
COMMENT ON COLUMN bootstrap_draws.dataset IS 'NULL, with cell_type, for the overall score.';

CREATE TABLE best_entrants (
    benchmark_id INTEGER NOT NULL,
    cell_type VARCHAR NOT NULL,
    entrant VARCHAR NOT NULL,
    pearson DOUBLE,
    n_datasets INTEGER NOT NULL
);
COMMENT ON TABLE best_entrants IS 'The best entrant for each cell type.';

CREATE VIEW latest_benchmark AS
SELECT arg_max(benchmark_id, last_asked_at) AS benchmark_id FROM benchmarks;
COMMENT ON VIEW latest_benchmark IS 'The benchmark that was run or repeated last.';

CREATE VIEW leaderboard AS
SELECT benchmark_id, rank, * EXCLUDE (benchmark_id, rank)
FROM entrants
ORDER BY benchmark_id DESC, rank NULLS LAST, pearson DESC NULLS LAST, entrant;
COMMENT ON VIEW leaderboard IS 'The entrants of every benchmark, newest first, in order of rank.';

CREATE VIEW scores AS
SELECT
    benchmark_id, entrant, entrants.method, entrants.reference,
    entrant_scores.* EXCLUDE (benchmark_id, entrant)
FROM entrant_scores JOIN entrants USING (benchmark_id, entrant);
COMMENT ON VIEW scores IS 'Every score, with its method and reference.';

CREATE VIEW scored_predictions AS
WITH estimated AS NOT MATERIALIZED (
    SELECT
        benchmark_id, entrant, dataset, sample, cell_type,
        coalesce(substituted_values.value, run_values.value) AS predicted,
        fraction AS measured,
        run_id
    FROM benchmark_runs
    JOIN runs USING (run_id)
    JOIN entrant_scores USING (benchmark_id, entrant, dataset)
    JOIN true_fractions USING (dataset_id, cell_type)
    LEFT JOIN run_values USING (run_id, sample, cell_type)
    LEFT JOIN substituted_values USING (benchmark_id, run_id, sample, cell_type)
    WHERE isfinite(coalesce(substituted_values.value, run_values.value))
),
sample_ranks AS (
    SELECT
        benchmark_id, dataset, sample, cell_type, measured,
        (rank() OVER series + count(*) OVER series) / 2 AS sample_rank
    FROM estimated
    WINDOW series AS (PARTITION BY benchmark_id, entrant, dataset, cell_type ORDER BY predicted)
)
SELECT * FROM estimated
UNION ALL
SELECT benchmark_id, entrant, dataset, sample, cell_type, avg(sample_rank), measured, NULL
FROM sample_ranks JOIN entrants USING (benchmark_id)
WHERE entrant = 'consensus'
GROUP BY benchmark_id, entrant, dataset, sample, cell_type, measured;
COMMENT ON VIEW scored_predictions IS 'Exactly the predicted and measured values behind each row of scores. For the consensus, predicted is the mean rank and run_id is NULL.';

CREATE VIEW benchmark_datasets AS
SELECT DISTINCT benchmark_id, dataset_id, dataset_versions.dataset, digest
FROM benchmark_runs JOIN runs USING (run_id) JOIN dataset_versions USING (dataset_id);
COMMENT ON VIEW benchmark_datasets IS 'The version of each dataset in a benchmark. Equal digests mean equal content.';

CREATE VIEW ranked_pairs AS
SELECT
    benchmark_id, dataset, digest, cell_type,
    left(md5(array_to_string(list_sort(
        list(digest || cell_type) OVER (PARTITION BY benchmark_id)
    ), ',')), 8) AS pair_set
FROM (SELECT DISTINCT benchmark_id, dataset, cell_type FROM entrant_scores WHERE ranked)
JOIN benchmark_datasets USING (benchmark_id, dataset);
COMMENT ON VIEW ranked_pairs IS 'The (dataset, cell type) pairs behind each leaderboard. Overall scores of two benchmarks are comparable only if pair_set is equal.';

CREATE VIEW bootstraps AS
SELECT
    benchmark_id, entrant, method, reference, dataset, cell_type, metric,
    generate_subscripts(draws, 1) AS draw,
    unnest(draws) AS value
FROM bootstrap_draws JOIN entrants USING (benchmark_id, entrant);
COMMENT ON VIEW bootstraps IS 'One row per score and resample; dataset and cell_type are NULL for the overall score.';

-- Studies and files -----------------------------------------------------------------------------

CREATE SEQUENCE study_ids;
CREATE TABLE studies (
    study_id INTEGER PRIMARY KEY DEFAULT nextval('study_ids'),
    study_key VARCHAR NOT NULL,
    study VARCHAR NOT NULL,
    parameters VARCHAR NOT NULL,
    result_tables VARCHAR[] NOT NULL,
    code_version VARCHAR NOT NULL,
    created_at TIMESTAMP NOT NULL,
    last_asked_at TIMESTAMP NOT NULL
);
COMMENT ON TABLE studies IS 'Any recorded analysis other than a benchmark: a study, a saved deconvolution, an experiment.';
COMMENT ON COLUMN studies.parameters IS 'A JSON object.';
COMMENT ON COLUMN studies.result_tables IS 'The tables that hold its results, under its study_id.';

CREATE TABLE study_runs (
    study_id INTEGER NOT NULL,
    entrant VARCHAR NOT NULL,
    run_id INTEGER NOT NULL
);
COMMENT ON TABLE study_runs IS 'The runs behind each study.';

CREATE TABLE study_metrics (
    study_id INTEGER NOT NULL,
    entrant VARCHAR,
    metric VARCHAR NOT NULL,
    value DOUBLE
);
COMMENT ON TABLE study_metrics IS 'The headline numbers of a study, per entrant or (NULL) for all of it.';

CREATE TABLE tags (
    owner VARCHAR NOT NULL CHECK (owner IN ('benchmark', 'study')),
    owner_id INTEGER NOT NULL,
    key VARCHAR NOT NULL,
    value VARCHAR NOT NULL
);
COMMENT ON TABLE tags IS 'The `--tag KEY=VALUE` pairs of each benchmark and study.';

CREATE TABLE artifacts (
    owner VARCHAR NOT NULL CHECK (owner IN ('benchmark', 'study')),
    owner_id INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    content BLOB NOT NULL
);
COMMENT ON TABLE artifacts IS 'Figures, reports and other files, kept here so that MLflow can be rebuilt.';

-- Purified profiles -----------------------------------------------------------------------------

CREATE SEQUENCE profile_set_ids;
CREATE TABLE profile_set_versions (
    profile_set_id INTEGER PRIMARY KEY DEFAULT nextval('profile_set_ids'),
    profile_set VARCHAR NOT NULL CHECK (profile_set <> ''),
    origin VARCHAR NOT NULL,
    matrix_id INTEGER,
    digest VARCHAR NOT NULL,
    platform VARCHAR NOT NULL,
    unit VARCHAR NOT NULL,
    n_genes INTEGER NOT NULL CHECK (n_genes > 0),
    created_at TIMESTAMP NOT NULL,
    removed_at TIMESTAMP,
    species VARCHAR CHECK (species IN ('human', 'mouse', 'rat')),
    tree_id VARCHAR NOT NULL
);
COMMENT ON TABLE profile_set_versions IS 'Every set of purified profiles ever added. A removed or replaced one loses its expression and keeps its samples, so that mixtures can still be traced.';
COMMENT ON COLUMN profile_set_versions.matrix_id IS 'NULL for builtin until `mixtruth materialise --builtin` stores its values.';
COMMENT ON COLUMN profile_set_versions.digest IS 'SHA-256 of its expression and samples.';
COMMENT ON COLUMN profile_set_versions.tree_id IS 'The tree in cell_type_trees that its labels refer to.';

CREATE TABLE profile_samples (
    profile_set_id INTEGER NOT NULL,
    sample_index INTEGER NOT NULL,
    sample VARCHAR NOT NULL,
    cell_type VARCHAR,
    donor VARCHAR,
    flag VARCHAR
);
COMMENT ON TABLE profile_samples IS 'The purified samples of each set.';
COMMENT ON COLUMN profile_samples.cell_type IS 'NULL if unlabelled or ambiguous; such a sample is never used.';
COMMENT ON COLUMN profile_samples.flag IS 'Why the sample is unreliable. A flagged sample is neither mixed nor trained on.';

CREATE TABLE profile_attributes (
    profile_set_id INTEGER NOT NULL,
    sample VARCHAR NOT NULL,
    attribute VARCHAR NOT NULL,
    value VARCHAR NOT NULL
);
COMMENT ON TABLE profile_attributes IS 'The other columns of the sample table of each set, one row per filled cell.';

CREATE VIEW profiles AS
SELECT profile_set_id, profile_set, sample, cell_type, donor, flag, platform, unit
FROM profile_samples JOIN profile_set_versions USING (profile_set_id)
WHERE removed_at IS NULL;
COMMENT ON VIEW profiles IS 'The purified samples that are in the workspace now; those of builtin once it has been mixed.';

CREATE VIEW profile_expression AS
SELECT profile_set, sample, cell_type, gene, value
FROM profile_set_versions
JOIN profile_samples USING (profile_set_id)
JOIN matrix_values USING (matrix_id, sample_index)
JOIN matrix_genes USING (matrix_id, gene_index);
COMMENT ON VIEW profile_expression IS 'Stored expression by profile set, sample and gene.';

CREATE TABLE profile_gene_lengths (
    profile_set_id INTEGER NOT NULL,
    gene_index INTEGER NOT NULL,
    length DOUBLE NOT NULL
);
COMMENT ON TABLE profile_gene_lengths IS 'The lengths that convert a profile set in counts or CPM to TPM.';

CREATE VIEW normalised_profile_expression AS
WITH linear_values AS NOT MATERIALIZED (
    SELECT
        profile_set_id, profile_set, sample, cell_type, donor, matrix_id, gene_index,
        matrices.platform, matrices.unit AS stored_unit, scale AS stored_scale,
        matrices.unit = 'tpm' AND n_genes < 5000 AS is_panel,
        CASE scale
            WHEN 'log2' THEN pow(2, value::DOUBLE) - log_offset
            WHEN 'log10' THEN pow(10, value::DOUBLE) - log_offset
            ELSE value::DOUBLE
        END / coalesce(length, 1) AS linear_value
    FROM profile_set_versions
    JOIN matrices USING (matrix_id)
    JOIN profile_samples USING (profile_set_id)
    JOIN matrix_values USING (matrix_id, sample_index)
    LEFT JOIN profile_gene_lengths USING (profile_set_id, gene_index)
    WHERE flag IS NULL AND cell_type IS NOT NULL AND scale <> 'transformed' AND value IS NOT NULL
),
totals AS (
    SELECT profile_set_id, sample, sum(linear_value) AS total FROM linear_values GROUP BY ALL
)
SELECT
    profile_set, sample, cell_type, donor, gene,
    greatest(linear_value, 0) * CASE WHEN is_panel OR total <= 0 THEN 1 ELSE 1e6 / total END AS value,
    CASE platform WHEN 'array' THEN 'intensity per million' ELSE 'tpm' END AS unit,
    platform, stored_unit, stored_scale
FROM linear_values
JOIN totals USING (profile_set_id, sample)
JOIN matrix_genes USING (matrix_id, gene_index);
COMMENT ON VIEW normalised_profile_expression IS 'Profile expression, linear and per million, without flagged or unlabelled samples. TPM of under 5,000 genes is not rescaled.';

-- Simulated mixtures ----------------------------------------------------------------------------

CREATE TABLE designs (
    dataset_id INTEGER PRIMARY KEY,
    design VARCHAR NOT NULL,
    seed BIGINT NOT NULL CHECK (seed >= 0),
    parameters VARCHAR NOT NULL,
    basis_matrix_id INTEGER NOT NULL,
    noise DOUBLE NOT NULL CHECK (noise >= 0 AND noise < 1),
    depth BIGINT CHECK (depth > 0),
    noise_seed BIGINT NOT NULL,
    notes VARCHAR[] NOT NULL,
    code_version VARCHAR NOT NULL,
    note_codes VARCHAR[] NOT NULL,
    note_severities VARCHAR[] NOT NULL
);
COMMENT ON TABLE designs IS 'How each simulated dataset was made. With mixture_ingredients it is the recipe from which the expression is mixed when needed.';
COMMENT ON COLUMN designs.parameters IS 'A JSON object of the options given to simulate.';
COMMENT ON COLUMN designs.basis_matrix_id IS 'Genes x ingredients, in the unit of the mixtures.';
COMMENT ON COLUMN designs.noise IS 'Each gene of each mixture is multiplied by a uniform factor within 1 +/- noise.';
COMMENT ON COLUMN designs.depth IS 'Reads drawn per mixture; NULL for exact values.';
COMMENT ON COLUMN designs.noise_seed IS 'With the position of a mixture, it seeds the noise and reads of that mixture.';
COMMENT ON COLUMN designs.note_codes IS 'With note_severities, the code and severity of each element of notes.';

CREATE TABLE design_bounds (
    dataset_id INTEGER NOT NULL,
    cell_type VARCHAR NOT NULL,
    min DOUBLE NOT NULL,
    max DOUBLE NOT NULL,
    CHECK (0 <= min AND min <= max AND max <= 1)
);
COMMENT ON TABLE design_bounds IS 'The bounds that a design was drawn within.';

CREATE TABLE ingredient_samples (
    dataset_id INTEGER NOT NULL,
    ingredient INTEGER NOT NULL,
    cell_type VARCHAR NOT NULL,
    profile_set_id INTEGER NOT NULL,
    profile_sample VARCHAR NOT NULL,
    share DOUBLE CHECK (share >= 0 AND share <= 1)
);
COMMENT ON TABLE ingredient_samples IS 'The purified samples behind each ingredient, which is one profile of one cell type.';
COMMENT ON COLUMN ingredient_samples.ingredient IS 'The sample_index in the basis matrix of the design.';
COMMENT ON COLUMN ingredient_samples.share IS 'The share of the ingredient that this sample gives; NULL where the ingredient is a median.';

CREATE TABLE mixture_ingredients (
    dataset_id INTEGER NOT NULL,
    sample_index INTEGER NOT NULL,
    ingredient INTEGER NOT NULL,
    fraction DOUBLE NOT NULL CHECK (fraction > 0),
    mrna_share DOUBLE NOT NULL CHECK (mrna_share > 0)
);
COMMENT ON TABLE mixture_ingredients IS 'What goes into each simulated mixture.';
COMMENT ON COLUMN mixture_ingredients.fraction IS 'As in the truth: a share of cells or of mRNA.';
COMMENT ON COLUMN mixture_ingredients.mrna_share IS 'The weight of the ingredient in the expression.';

CREATE VIEW mixtures AS
SELECT
    dataset_id, dataset, design, seed, sample_index, dataset_samples.sample, ingredient,
    ingredient_samples.cell_type, fraction, mrna_share,
    ingredient_samples.profile_set_id, profile_set, profile_sample, donor, share
FROM datasets
JOIN designs USING (dataset_id)
JOIN dataset_samples USING (dataset_id)
JOIN mixture_ingredients USING (dataset_id, sample_index)
JOIN ingredient_samples USING (dataset_id, ingredient)
JOIN (
    SELECT profile_set_id, profile_set, sample AS profile_sample, donor
    FROM profile_samples JOIN profile_set_versions USING (profile_set_id)
) USING (profile_set_id, profile_sample);
COMMENT ON VIEW mixtures IS 'Each simulated mixture, traced to the purified samples that went into it.';

-- The four studies ------------------------------------------------------------------------------

CREATE TABLE study_notes (
    study_id INTEGER NOT NULL,
    note VARCHAR NOT NULL,
    code VARCHAR NOT NULL DEFAULT 'unclassified',
    severity VARCHAR NOT NULL DEFAULT 'info' CHECK (severity IN ('info', 'warning'))
);
COMMENT ON TABLE study_notes IS 'The basis of a study, and what was excluded from it.';
COMMENT ON COLUMN study_notes.code IS 'A stable identifier, such as leakage. Match on it instead of on the note.';

CREATE TABLE study_leakage (
    study_id INTEGER NOT NULL,
    entrant VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL
);
COMMENT ON TABLE study_leakage IS 'Datasets of a study that came from a source that the entrant''s reference was trained on; they inflate its score.';

CREATE TABLE cross_validation_folds (
    study_id INTEGER NOT NULL,
    benchmark_id INTEGER NOT NULL,
    dataset VARCHAR NOT NULL,
    held_out VARCHAR[] NOT NULL,
    trained_on VARCHAR[] NOT NULL,
    cell_types VARCHAR[] NOT NULL
);
COMMENT ON TABLE cross_validation_folds IS 'The test dataset of each fold, with the studies that were held out and trained on. Scores are under benchmark_id.';
COMMENT ON COLUMN cross_validation_folds.cell_types IS 'The types that the references of the fold were trained for.';

CREATE TABLE within_sample_scores (
    study_id INTEGER NOT NULL,
    level VARCHAR NOT NULL CHECK (level IN ('coarse', 'fine', 'chosen')),
    entrant VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    sample VARCHAR NOT NULL,
    pearson DOUBLE NOT NULL CHECK (abs(pearson) <= 1),
    spearman DOUBLE NOT NULL CHECK (abs(spearman) <= 1),
    rmse DOUBLE CHECK (rmse >= 0)
);
COMMENT ON TABLE within_sample_scores IS 'Agreement with the truth across the cell types of one sample.';
COMMENT ON COLUMN within_sample_scores.level IS 'The types compared; "chosen" for a list of the user''s own.';
COMMENT ON COLUMN within_sample_scores.rmse IS 'NULL for scores, which are not fractions.';

CREATE TABLE within_sample_ties (
    study_id INTEGER NOT NULL,
    level VARCHAR NOT NULL,
    metric VARCHAR NOT NULL CHECK (metric IN ('pearson', 'spearman', 'rmse')),
    entrant VARCHAR NOT NULL,
    score DOUBLE NOT NULL,
    median DOUBLE NOT NULL,
    best BOOLEAN NOT NULL,
    tied BOOLEAN NOT NULL,
    difference DOUBLE,
    std_error DOUBLE,
    t DOUBLE,
    p DOUBLE CHECK (p BETWEEN 0 AND 1),
    f DOUBLE,
    f_p DOUBLE CHECK (f_p BETWEEN 0 AND 1)
);
COMMENT ON TABLE within_sample_ties IS 'Each entrant against the one with the best median, from a linear model of all samples'' scores.';
COMMENT ON COLUMN within_sample_ties.score IS 'Mean over samples, then over datasets.';
COMMENT ON COLUMN within_sample_ties.tied IS 'Not the best, but not significantly different from it: two-sided p above 0.05.';
COMMENT ON COLUMN within_sample_ties.difference IS 'Its mean over all samples minus that of the best.';
COMMENT ON COLUMN within_sample_ties.f IS 'With f_p, the test that the entrants differ at all; the same for all rows of a level and metric.';

CREATE TABLE spillover (
    study_id INTEGER NOT NULL,
    entrant VARCHAR NOT NULL,
    cell_type VARCHAR NOT NULL,
    spillover DOUBLE NOT NULL CHECK (spillover BETWEEN 0 AND 1),
    own_signal DOUBLE NOT NULL CHECK (own_signal BETWEEN 0 AND 1)
);
COMMENT ON TABLE spillover IS 'How much of a cell type an entrant sees in purified samples of other types.';
COMMENT ON COLUMN spillover.spillover IS 'Mean z over samples of other types; 0 is best.';
COMMENT ON COLUMN spillover.own_signal IS 'Mean z over samples of the type itself; 0 exposes a method that never sees it.';

CREATE TABLE spillover_samples (
    study_id INTEGER NOT NULL,
    entrant VARCHAR NOT NULL,
    cell_type VARCHAR NOT NULL,
    sample VARCHAR NOT NULL,
    purified_type VARCHAR NOT NULL,
    background BOOLEAN NOT NULL,
    z DOUBLE NOT NULL CHECK (z BETWEEN 0 AND 1)
);
COMMENT ON TABLE spillover_samples IS 'The estimate of each cell type in each purified sample.';
COMMENT ON COLUMN spillover_samples.background IS 'The sample holds none of cell_type.';
COMMENT ON COLUMN spillover_samples.z IS 'The estimate, scaled so that its lowest over all samples is 0 and its highest 1.';

CREATE TABLE detection_limits (
    study_id INTEGER NOT NULL,
    entrant VARCHAR NOT NULL,
    level VARCHAR NOT NULL CHECK (level IN ('coarse', 'fine')),
    distribution VARCHAR NOT NULL CHECK (distribution IN ('unconstrained', 'biological')),
    cell_type VARCHAR NOT NULL,
    detection_limit DOUBLE NOT NULL CHECK (detection_limit > 0 AND detection_limit <= 1)
);
COMMENT ON TABLE detection_limits IS 'The lowest fraction of a cell type that an entrant distinguishes from zero.';
COMMENT ON COLUMN detection_limits.distribution IS 'How the rest of each mixture was drawn.';
COMMENT ON COLUMN detection_limits.detection_limit IS 'The lowest spiked fraction with p < 0.01 there and at every higher one; 1 if the highest fails.';

CREATE TABLE detection_tests (
    study_id INTEGER NOT NULL,
    entrant VARCHAR NOT NULL,
    level VARCHAR NOT NULL,
    distribution VARCHAR NOT NULL,
    cell_type VARCHAR NOT NULL,
    spike_level DOUBLE NOT NULL CHECK (spike_level BETWEEN 0 AND 1),
    n_mixtures INTEGER NOT NULL,
    median DOUBLE NOT NULL,
    p DOUBLE CHECK (p BETWEEN 0 AND 1)
);
COMMENT ON TABLE detection_tests IS 'The estimates at each spiked fraction, against those with none.';
COMMENT ON COLUMN detection_tests.p IS 'Two-sided Wilcoxon rank-sum test; NULL at level 0, and where all estimates are equal.';

CREATE TABLE context_scores (
    study_id INTEGER NOT NULL,
    entrant VARCHAR NOT NULL,
    cell_type VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    context VARCHAR NOT NULL CHECK (context IN ('healthy', 'cancer')),
    pearson DOUBLE NOT NULL CHECK (abs(pearson) <= 1)
);
COMMENT ON TABLE context_scores IS 'The correlations behind context_effects: entrants that have a type in every dataset that measures it.';

CREATE TABLE context_effects (
    study_id INTEGER NOT NULL,
    cell_type VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    context VARCHAR NOT NULL CHECK (context IN ('healthy', 'cancer')),
    n_entrants INTEGER NOT NULL,
    mean DOUBLE NOT NULL,
    low DOUBLE,
    high DOUBLE,
    std_error DOUBLE,
    t DOUBLE,
    df INTEGER NOT NULL,
    p_one_sided DOUBLE CHECK (p_one_sided BETWEEN 0 AND 1),
    p_two_sided DOUBLE CHECK (p_two_sided BETWEEN 0 AND 1),
    p_one_sided_holm DOUBLE,
    p_two_sided_holm DOUBLE
);
COMMENT ON TABLE context_effects IS 'Whether a cell type is harder in one dataset than in the others, over all entrants.';
COMMENT ON COLUMN context_effects.mean IS 'Pearson in this dataset minus the entrant''s mean over datasets, averaged over entrants.';
COMMENT ON COLUMN context_effects.low IS 'With high, the 95% interval of the mean.';
COMMENT ON COLUMN context_effects.p_one_sided IS 'For doing worse than average.';
COMMENT ON COLUMN context_effects.p_one_sided_holm IS 'Adjusted over every cell type and dataset of the study.';

CREATE TABLE context_anova (
    study_id INTEGER NOT NULL,
    cell_type VARCHAR NOT NULL,
    n_datasets INTEGER NOT NULL,
    df INTEGER NOT NULL,
    f DOUBLE,
    p DOUBLE CHECK (p BETWEEN 0 AND 1)
);
COMMENT ON TABLE context_anova IS 'Whether the datasets differ at all for a cell type: F on (n_datasets, df) degrees of freedom.';

-- Trained references ----------------------------------------------------------------------------

CREATE SEQUENCE reference_ids;
CREATE TABLE trained_references (
    reference_id INTEGER PRIMARY KEY DEFAULT nextval('reference_ids'),
    reference VARCHAR NOT NULL CHECK (reference <> ''),
    methods VARCHAR[] NOT NULL,
    sources VARCHAR[] NOT NULL,
    parameters VARCHAR NOT NULL,
    notes VARCHAR[] NOT NULL,
    checksum VARCHAR NOT NULL,
    created_at TIMESTAMP NOT NULL,
    note_codes VARCHAR[] NOT NULL,
    note_severities VARCHAR[] NOT NULL
);
COMMENT ON TABLE trained_references IS 'The references that `mixtruth train` made in this workspace.';
COMMENT ON COLUMN trained_references.sources IS 'The profile sets that it was trained on.';
COMMENT ON COLUMN trained_references.parameters IS 'A JSON object of the options given to train.';
COMMENT ON COLUMN trained_references.checksum IS 'SHA-256 of its .mixref file.';
COMMENT ON COLUMN trained_references.note_codes IS 'With note_severities, the code and severity of each element of notes.';

CREATE TABLE reference_files (
    reference_id INTEGER NOT NULL,
    content BLOB NOT NULL
);
COMMENT ON TABLE reference_files IS 'The .mixref file of each trained reference, which is what methods read.';

CREATE TABLE reference_genes (
    reference_id INTEGER NOT NULL,
    method VARCHAR NOT NULL,
    cell_type VARCHAR NOT NULL,
    gene VARCHAR NOT NULL,
    value DOUBLE
);
COMMENT ON TABLE reference_genes IS 'The signatures and markers of each trained reference, for inspection.';
COMMENT ON COLUMN reference_genes.value IS 'Expression in a signature matrix; NULL for a member of a gene set.';

CREATE TABLE builtin_reference_genes (
    method VARCHAR NOT NULL,
    cell_type VARCHAR NOT NULL,
    gene VARCHAR NOT NULL,
    value DOUBLE
);
COMMENT ON TABLE builtin_reference_genes IS 'As reference_genes, for the builtin reference; filled by `mixtruth materialise --builtin`.';

CREATE VIEW signatures AS
SELECT reference, method, cell_type, gene, value
FROM reference_genes JOIN trained_references USING (reference_id)
UNION ALL
SELECT 'builtin', method, cell_type, gene, value FROM builtin_reference_genes;
COMMENT ON VIEW signatures IS 'The genes of each trained reference, and of builtin once materialised, by method and cell type.';

CREATE TABLE training_samples (
    reference_id INTEGER NOT NULL,
    role VARCHAR NOT NULL CHECK (role IN ('training', 'background')),
    profile_set VARCHAR NOT NULL,
    sample VARCHAR NOT NULL,
    cell_type VARCHAR,
    donor VARCHAR,
    gsm VARCHAR,
    gse VARCHAR
);
COMMENT ON TABLE training_samples IS 'The purified samples that were passed to each training. Rows outlive the reference and its profile sets.';

CREATE TABLE reference_fingerprints (
    reference_id INTEGER NOT NULL,
    reference VARCHAR NOT NULL,
    method VARCHAR NOT NULL,
    fingerprint VARCHAR NOT NULL
);
COMMENT ON TABLE reference_fingerprints IS 'Links runs.fingerprint to training_samples, also after a reference is replaced or removed.';

CREATE VIEW reference_samples AS
SELECT reference, training_samples.* FROM training_samples JOIN trained_references USING (reference_id);
COMMENT ON VIEW reference_samples IS 'The purified samples behind each current trained reference, with their GEO accessions.';

-- GEO curation ----------------------------------------------------------------------------------

CREATE SEQUENCE geo_scan_ids;
CREATE TABLE geo_scans (
    scan_id INTEGER PRIMARY KEY DEFAULT nextval('geo_scan_ids'),
    source VARCHAR NOT NULL,
    n_samples INTEGER NOT NULL CHECK (n_samples >= 0),
    rules VARCHAR NOT NULL,
    scanned_at TIMESTAMP NOT NULL,
    rules_source VARCHAR,
    rules_text VARCHAR
);
COMMENT ON TABLE geo_scans IS 'Each file or accession that was scanned.';
COMMENT ON COLUMN geo_scans.rules IS 'The rule set: its name, and a digest of its content.';
COMMENT ON COLUMN geo_scans.rules_text IS 'The content of the rule file at rules_source; NULL for a built-in set. A scan without --rules uses the latest.';

CREATE TABLE geo_series (
    gse VARCHAR NOT NULL,
    title VARCHAR,
    types VARCHAR[],
    pubmed_ids VARCHAR[],
    supplementary_files VARCHAR[],
    scan_id INTEGER NOT NULL,
    summary VARCHAR,
    overall_design VARCHAR,
    submission_date DATE,
    last_update_date DATE
);
COMMENT ON TABLE geo_series IS 'GEO series, one row each.';

CREATE TABLE geo_platforms (
    gpl VARCHAR NOT NULL,
    title VARCHAR,
    technology VARCHAR,
    organism VARCHAR,
    scan_id INTEGER NOT NULL
);
COMMENT ON TABLE geo_platforms IS 'GEO platforms, one row each.';

CREATE TABLE geo_samples (
    gsm VARCHAR NOT NULL,
    gpl VARCHAR,
    title VARCHAR,
    organism VARCHAR,
    source_name VARCHAR,
    characteristics STRUCT(tag VARCHAR, value VARCHAR)[],
    organism_ch2 VARCHAR,
    source_name_ch2 VARCHAR,
    characteristics_ch2 STRUCT(tag VARCHAR, value VARCHAR)[],
    sample_type VARCHAR,
    molecule VARCHAR,
    library_strategy VARCHAR,
    instrument VARCHAR,
    supplementary_files VARCHAR[],
    scan_id INTEGER NOT NULL,
    library_source VARCHAR,
    description VARCHAR,
    protocols VARCHAR,
    submission_date DATE
);
COMMENT ON TABLE geo_samples IS 'GEO samples, one row each, as last scanned. NULL: no source gave it.';
COMMENT ON COLUMN geo_samples.organism_ch2 IS 'The _ch2 columns describe the second channel of a two-colour array.';

CREATE TABLE geo_series_samples (
    gse VARCHAR NOT NULL,
    gsm VARCHAR NOT NULL,
    scan_id INTEGER NOT NULL
);
COMMENT ON TABLE geo_series_samples IS 'Which samples each series has. A sample can be in several.';

CREATE TABLE geo_cell_types (
    cell_type VARCHAR NOT NULL,
    coarse VARCHAR NOT NULL,
    fine VARCHAR NOT NULL,
    scan_id INTEGER NOT NULL,
    cell_type_id VARCHAR
);
COMMENT ON TABLE geo_cell_types IS 'The types that a sample can be given, each with the coarse and fine type that holds it, or "none".';

CREATE TABLE geo_labels (
    gsm VARCHAR NOT NULL,
    status VARCHAR NOT NULL CHECK (status IN ('labelled', 'review', 'excluded', 'unmatched')),
    cell_type VARCHAR,
    reason VARCHAR,
    annotation VARCHAR,
    annotation_id VARCHAR,
    matches STRUCT(field VARCHAR, text VARCHAR, matched VARCHAR, rule VARCHAR, effect VARCHAR, cell_type VARCHAR)[],
    scan_id INTEGER NOT NULL
);
COMMENT ON TABLE geo_labels IS 'The classification of each sample by the rules, before any review.';
COMMENT ON COLUMN geo_labels.cell_type IS 'The label; or, under review or excluded, the type that the text suggested.';
COMMENT ON COLUMN geo_labels.annotation IS 'The source name and what the rules matched. Samples that share it are reviewed together.';

CREATE MACRO geo_mask_numbers(annotation) AS regexp_replace(
    regexp_replace(
        annotation,
        '(^|[^a-z])(donor|subject|patient|individual|volunteer|replicate|rep|sample|mouse|animal|pool)[ _#.-]*[a-z]?\d+',
        '\1\2 #',
        'gi'
    ),
    -- A final number is masked too, unless it gives a time, a stage or a subtype.
    '(\b(?:days?|weeks?|hours?|time|passage|stage|grade|type|class|group|subset|fraction|line|cd|th|dc|ilc|m):?[ _]\d+)|([^:])[ _]#?\d{1,3}($| \|)',
    '\1\2\3',
    'gi'
);

CREATE TABLE geo_attributes (
    gsm VARCHAR NOT NULL,
    organism VARCHAR,
    cell_type_id VARCHAR,
    tissue_id VARCHAR,
    disease_id VARCHAR,
    cell_line VARCHAR,
    sex VARCHAR CHECK (sex IN ('female', 'male')),
    age VARCHAR,
    age_years DOUBLE,
    donor VARCHAR,
    treatment VARCHAR CHECK (treatment IN ('treated', 'untreated')),
    library VARCHAR CHECK (library IN ('single_cell', 'small_rna')),
    evidence STRUCT(cell_type VARCHAR, organism VARCHAR, tissue VARCHAR, disease VARCHAR, cell_line VARCHAR, sex VARCHAR, age VARCHAR, donor VARCHAR, treatment VARCHAR, library VARCHAR),
    n_context_fields TINYINT NOT NULL,
    scan_id INTEGER NOT NULL
);
COMMENT ON TABLE geo_attributes IS 'The ontology labels and other attributes of each sample, before any review. NULL: the text does not give it.';
COMMENT ON COLUMN geo_attributes.disease_id IS 'A Mondo id, or "control" for a healthy sample.';
COMMENT ON COLUMN geo_attributes.library IS 'Why the sample is not a bulk mRNA profile.';
COMMENT ON COLUMN geo_attributes.n_context_fields IS 'How many fields of the series, platform and protocol were known. A scan that supplies more labels the sample again.';

CREATE TABLE ontology_terms (
    term_id VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    ancestors VARCHAR[] NOT NULL,
    scan_id INTEGER NOT NULL
);
COMMENT ON TABLE ontology_terms IS 'The Cell Ontology, Uberon and Mondo terms that labels use, and their ancestors.';

CREATE VIEW ontology_ancestors AS
WITH pairs AS (SELECT term_id, unnest(ancestors) AS ancestor_id FROM ontology_terms)
SELECT pairs.term_id, ancestor_id, name AS ancestor
FROM pairs JOIN ontology_terms ON ontology_terms.term_id = ancestor_id;
COMMENT ON VIEW ontology_ancestors IS 'Each term with itself and every term that it is a kind or a part of.';

CREATE MACRO is_a(term, ancestor_name) AS term IN (
    SELECT ontology_ancestors.term_id FROM ontology_ancestors
    WHERE lower(ancestor_name) IN (lower(ontology_ancestors.ancestor), lower(ontology_ancestors.ancestor_id))
);

CREATE SEQUENCE geo_decision_ids;
CREATE TABLE geo_decisions (
    decision_id INTEGER PRIMARY KEY DEFAULT nextval('geo_decision_ids'),
    annotation_id VARCHAR,
    annotation VARCHAR,
    samples VARCHAR[] NOT NULL,
    decision VARCHAR NOT NULL CHECK (decision IN ('accepted', 'rejected', 'relabelled', 'undone')),
    cell_type VARCHAR CHECK ((cell_type IS NOT NULL) = (decision IN ('accepted', 'relabelled'))),
    reviewer VARCHAR NOT NULL,
    note VARCHAR,
    decided_at TIMESTAMP NOT NULL,
    gse VARCHAR
);
COMMENT ON TABLE geo_decisions IS 'Every review decision. One about a sample outranks one about its series, which outranks one about its annotation; among equals the latest counts.';
COMMENT ON COLUMN geo_decisions.annotation_id IS 'Set for a decision about an annotation, which also covers samples that are scanned later.';
COMMENT ON COLUMN geo_decisions.gse IS 'Set for a decision about a series.';
COMMENT ON COLUMN geo_decisions.samples IS 'The samples that it covered when it was made, and still covers whatever the rules become.';

CREATE VIEW geo_characteristics AS
SELECT gsm, 1 AS channel, unnest(characteristics, recursive := true) FROM geo_samples
UNION ALL
SELECT gsm, 2 AS channel, unnest(characteristics_ch2, recursive := true) FROM geo_samples;
COMMENT ON VIEW geo_characteristics IS 'One row per characteristic: tag (NULL if untagged) and value.';

CREATE VIEW geo_evidence AS
SELECT gsm, unnest(matches, recursive := true), rules
FROM geo_labels JOIN geo_scans USING (scan_id);
COMMENT ON VIEW geo_evidence IS 'Why each sample has its label: one row per field and rule that matched, with the rule set.';

CREATE VIEW geo_attribute_evidence AS
UNPIVOT (SELECT gsm, unnest(evidence) FROM geo_attributes)
ON cell_type, organism, tissue, disease, cell_line, sex, age, donor, treatment, library
INTO NAME attribute VALUE evidence;
COMMENT ON VIEW geo_attribute_evidence IS 'Why each sample has each attribute: the field, the matched text and the rule.';

CREATE VIEW geo_assays AS
WITH series_types AS (
    SELECT
        gse,
        lower(array_to_string(types, ';')) AS named,
        named LIKE '%expression profiling by array%' AS has_arrays,
        named LIKE '%expression profiling by high throughput%' AS has_rnaseq
    FROM geo_series
    -- The oldest series have free-text types, which say nothing of the assay.
    WHERE named LIKE '% by %'
),
sample_series AS (
    SELECT gsm, bool_or(has_arrays) AS has_arrays, bool_or(has_rnaseq) AS has_rnaseq
    FROM geo_series_samples JOIN series_types USING (gse)
    GROUP BY gsm
)
SELECT
    gsm,
    gpl,
    geo_platforms.title AS platform_title,
    technology,
    coalesce(geo_attributes.organism, geo_samples.organism, geo_platforms.organism) ILIKE 'homo sapiens' AS human,
    CASE
        WHEN library_source ILIKE '%single cell%' THEN 'other'
        WHEN library_strategy ILIKE 'rna-seq' THEN 'rnaseq'
        WHEN library_strategy <> '' THEN 'other'
        WHEN regexp_matches(molecule, 'genomic|protein', 'i') THEN 'other'
        WHEN regexp_matches(sample_type, 'genomic|protein|sage|mpss|sarst', 'i') THEN 'other'
        WHEN sample_type = 'SRA' OR technology ILIKE '%sequencing%'
            THEN CASE WHEN NOT has_rnaseq THEN 'other' ELSE 'rnaseq' END
        WHEN technology ILIKE '%pcr%' OR (NOT has_arrays AND NOT has_rnaseq) THEN 'other'
        WHEN coalesce(sample_type, technology) IS NOT NULL
            THEN CASE WHEN NOT has_arrays THEN 'other' ELSE 'array' END
        WHEN has_arrays AND NOT has_rnaseq THEN 'array'
        WHEN has_rnaseq AND NOT has_arrays THEN 'rnaseq'
    END AS assay,
    regexp_matches(concat_ws(' ', geo_platforms.title, instrument), 'hiseq|nextseq', 'i') AS illumina,
    human IS NOT false AND assay IS DISTINCT FROM 'other' AS eligible,
    CASE lower(coalesce(geo_attributes.organism, geo_samples.organism, geo_platforms.organism, 'homo sapiens'))
        WHEN 'homo sapiens' THEN 'human'
        WHEN 'mus musculus' THEN 'mouse'
        WHEN 'rattus norvegicus' THEN 'rat'
    END AS species
FROM geo_samples
LEFT JOIN geo_attributes USING (gsm)
LEFT JOIN geo_platforms USING (gpl)
LEFT JOIN sample_series USING (gsm);
COMMENT ON VIEW geo_assays IS 'The filters of the Challenge, per sample: human; array, rnaseq or other (NULL: unknown); Illumina HiSeq or NextSeq. A sample is eligible unless it is known to fail the first two. species is human if the organism is unknown, and NULL unless it is human, mouse or rat.';

CREATE VIEW geo_decided AS
WITH covered AS (
    SELECT decision_id, unnest(samples) AS gsm FROM geo_decisions
    UNION ALL
    SELECT decision_id, gsm FROM geo_decisions JOIN geo_labels USING (annotation_id)
),
latest AS (
    SELECT
        gsm, decision_id, decision, cell_type, reviewer, note, decided_at,
        CASE WHEN annotation_id IS NOT NULL THEN 3 WHEN gse IS NOT NULL THEN 2 ELSE 1 END AS scope
    FROM covered JOIN geo_decisions USING (decision_id)
    QUALIFY row_number() OVER (PARTITION BY gsm, scope ORDER BY decided_at DESC, decision_id DESC) = 1
)
SELECT gsm, decision_id, decision, cell_type, reviewer, note, decided_at
FROM latest
WHERE decision <> 'undone'
QUALIFY row_number() OVER (PARTITION BY gsm ORDER BY scope) = 1;
COMMENT ON VIEW geo_decided IS 'The decision that now holds for each reviewed sample.';

CREATE VIEW geo_sample_attributes AS
WITH reviewed AS (
    SELECT
        gsm,
        CASE
            WHEN decision IS NULL OR geo_decided.cell_type = geo_labels.cell_type AND status = 'labelled'
                THEN geo_attributes.cell_type_id
            ELSE geo_cell_types.cell_type_id
        END AS cell_type_id,
        organism, tissue_id, disease_id, cell_line, sex, age, age_years, donor, treatment
    FROM geo_labels
    LEFT JOIN geo_attributes USING (gsm)
    LEFT JOIN geo_decided USING (gsm)
    LEFT JOIN geo_cell_types ON geo_cell_types.cell_type = geo_decided.cell_type
)
SELECT
    gsm, species, organism, cell_type_id, tissue_id, disease_id,
    cell_line, sex, age, age_years, donor, treatment,
    cell_types.name AS cell_type_name,
    tissues.name AS tissue,
    coalesce(diseases.name, disease_id) AS disease
FROM reviewed
JOIN geo_assays USING (gsm)
LEFT JOIN ontology_terms AS cell_types ON cell_types.term_id = cell_type_id
LEFT JOIN ontology_terms AS tissues ON tissues.term_id = tissue_id
LEFT JOIN ontology_terms AS diseases ON diseases.term_id = disease_id;
COMMENT ON VIEW geo_sample_attributes IS 'The attributes of every stored sample after review, with the names of its terms.';

CREATE VIEW geo_curated_all AS
WITH outcomes AS (
    SELECT
        gsm,
        coalesce(decision, status) AS status,
        CASE
            WHEN decision IS NOT NULL THEN geo_decided.cell_type
            WHEN geo_labels.status = 'labelled' THEN geo_labels.cell_type
        END AS cell_type,
        geo_labels.cell_type AS suggested,
        reason, annotation_id, annotation, rules, reviewer, decided_at
    FROM geo_labels
    JOIN geo_scans USING (scan_id)
    LEFT JOIN geo_decided USING (gsm)
    WHERE geo_labels.status <> 'unmatched' OR decision IS NOT NULL
)
SELECT
    gsm, status, cell_type,
    coalesce(coarse, 'none') AS coarse,
    coalesce(fine, 'none') AS fine,
    suggested, reason, annotation_id, annotation, rules, reviewer, decided_at,
    gpl, platform_title, technology, assay, illumina, species
FROM outcomes
JOIN geo_assays USING (gsm)
LEFT JOIN geo_cell_types USING (cell_type)
WHERE species IS NOT NULL AND assay IS DISTINCT FROM 'other';
COMMENT ON VIEW geo_curated_all IS 'Like geo_curated, for human, mouse and rat samples.';

CREATE VIEW geo_curated AS SELECT * EXCLUDE (species) FROM geo_curated_all WHERE species = 'human';
COMMENT ON VIEW geo_curated IS 'Every eligible sample that a rule matched or a reviewer decided on. It has a cell_type if it is labelled, accepted or relabelled.';

CREATE VIEW geo_unmatched AS
WITH texts AS (
    SELECT gsm, geo_mask_numbers(array_to_string(list_prepend(
        'source_name: ' || coalesce(source_name, ''),
        [
            pair.tag || ': ' || pair.value FOR pair IN coalesce(characteristics, [])
            IF regexp_matches(pair.tag, 'cell.?(type|line|sub)|^cells?$|tissue|marker|sort|population', 'i')
        ]
    ), ' | ')) AS annotation
    FROM geo_samples
    WHERE gsm IN (SELECT gsm FROM geo_labels WHERE status = 'unmatched')
)
SELECT gsm, 'u' || left(md5(species || annotation), 11) AS annotation_id, annotation, species
FROM texts JOIN geo_assays USING (gsm)
WHERE species IS NOT NULL AND assay IS DISTINCT FROM 'other';
COMMENT ON VIEW geo_unmatched IS 'The samples in which no rule found a cell type, with an annotation by which to review them.';

CREATE MACRO geo_review_queue(species_name := 'human', series := NULL, unmatched := false) AS TABLE
WITH first_series AS (SELECT gsm, min(gse) AS gse FROM geo_series_samples GROUP BY gsm),
candidates AS (
    SELECT gsm, species, annotation_id, annotation, status, suggested, reason, cell_type, reviewer, decided_at
    FROM geo_curated_all
    WHERE NOT unmatched
    UNION ALL
    SELECT gsm, species, annotation_id, annotation, coalesce(decision, 'unmatched'), NULL, NULL, cell_type, reviewer, decided_at
    FROM geo_unmatched LEFT JOIN geo_decided USING (gsm)
    WHERE unmatched
)
SELECT
    annotation_id,
    status,
    suggested,
    min(reason) AS reason,
    count(*) AS n_samples,
    count(DISTINCT gse) AS n_series,
    annotation,
    'e.g. ' || concat_ws(', ', min(gsm), arg_min(gse, gsm), arg_min(title, gsm)) AS example,
    cell_type,
    reviewer,
    decided_at
FROM candidates
JOIN geo_samples USING (gsm)
LEFT JOIN first_series USING (gsm)
WHERE species = species_name AND annotation_id IS NOT NULL AND (series IS NULL OR annotation_id IN (
    SELECT annotation_id FROM candidates JOIN geo_series_samples USING (gsm) WHERE gse = series
))
GROUP BY annotation_id, annotation, suggested, status, cell_type, reviewer, decided_at
ORDER BY status <> 'review', status <> 'labelled', n_samples DESC, annotation;

CREATE VIEW geo_annotations AS SELECT * FROM geo_review_queue();
COMMENT ON VIEW geo_annotations IS 'Distinct annotations in the order of review: open questions, then unreviewed labels, each by the number of samples at stake.';

CREATE VIEW geo_sample_table_all AS
WITH purified AS (SELECT * FROM geo_curated_all WHERE cell_type IS NOT NULL),
series AS (
    SELECT gsm, string_agg(gse, ',' ORDER BY gse) AS gse
    FROM geo_series_samples
    WHERE gsm IN (SELECT gsm FROM purified)
    GROUP BY gsm
)
SELECT
    assay, gsm, gse, purified.gpl, platform_title, technology, illumina,
    cell_type, coarse, fine, status, title, annotation, rules, reviewer, decided_at,
    attributes.* EXCLUDE (gsm)
FROM purified
JOIN geo_samples USING (gsm)
JOIN geo_sample_attributes AS attributes USING (gsm)
LEFT JOIN series USING (gsm);
COMMENT ON VIEW geo_sample_table_all IS 'Like geo_sample_table, for human, mouse and rat samples, with their attributes.';

CREATE VIEW geo_sample_table AS
SELECT
    assay, gsm, gse, gpl, platform_title, technology, illumina,
    cell_type, coarse, fine, status, title, annotation, rules, reviewer, decided_at
FROM geo_sample_table_all
WHERE species = 'human';
COMMENT ON VIEW geo_sample_table IS 'The purified samples, one row each, as in the per-sample tables of the Challenge.';

CREATE MACRO geo_series_summary(illumina_only, species_name := 'human', sample_ids := NULL) AS TABLE
WITH populations AS (
    SELECT assay, gse, cell_type, count(*) AS n_samples, list(DISTINCT gpl) AS platforms
    FROM geo_curated_all JOIN geo_series_samples USING (gsm)
    WHERE cell_type IS NOT NULL AND (NOT illumina_only OR illumina OR assay = 'array')
        AND species = coalesce(species_name, species)
        AND (sample_ids IS NULL OR gsm IN (SELECT unnest(sample_ids::VARCHAR[])))
    GROUP BY assay, gse, cell_type
)
SELECT
    assay,
    gse,
    title,
    array_to_string(list_sort(list_distinct(flatten(list(platforms)))), ',') AS gpl,
    count(*) AS n_cell_types,
    sum(n_samples)::BIGINT AS n_samples,
    string_agg(cell_type || ' (' || n_samples || ')', ', ' ORDER BY cell_type) AS cell_types
FROM populations LEFT JOIN geo_series USING (gse)
GROUP BY assay, gse, title;

CREATE VIEW geo_series_table AS SELECT * FROM geo_series_summary(false);
COMMENT ON VIEW geo_series_table IS 'The populations of each series and assay, as in the per-series tables of the Challenge.';

-- Groups of samples -----------------------------------------------------------------------------

CREATE TABLE group_differences (
    study_id INTEGER NOT NULL,
    cell_type VARCHAR NOT NULL,
    "group" VARCHAR NOT NULL,
    baseline VARCHAR NOT NULL,
    paired BOOLEAN NOT NULL,
    n_group INTEGER NOT NULL,
    n_baseline INTEGER NOT NULL,
    median_group DOUBLE,
    median_baseline DOUBLE,
    difference DOUBLE,
    low DOUBLE,
    high DOUBLE,
    rank_biserial DOUBLE CHECK (abs(rank_biserial) <= 1),
    p DOUBLE CHECK (p BETWEEN 0 AND 1),
    p_adjusted DOUBLE CHECK (p_adjusted BETWEEN 0 AND 1),
    time VARCHAR,
    standard_error DOUBLE,
    same_as VARCHAR,
    not_tested VARCHAR,
    holds_as_ratio BOOLEAN,
    agreeing_methods VARCHAR,
    other_methods VARCHAR,
    dataset VARCHAR,
    n_datasets INTEGER,
    tau_squared DOUBLE,
    i_squared DOUBLE,
    heterogeneity_p DOUBLE
);
COMMENT ON TABLE group_differences IS 'Each cell type between two groups of samples, from `compare`.';
COMMENT ON COLUMN group_differences.n_group IS 'Subjects, not samples.';
COMMENT ON COLUMN group_differences.difference IS 'Group minus baseline: the Hodges-Lehmann estimate or, with a standard_error, a coefficient of a linear model.';
COMMENT ON COLUMN group_differences.low IS 'With high, its 95% interval; NULL with too few subjects.';
COMMENT ON COLUMN group_differences.rank_biserial IS 'From -1 (group always lower) to 1 (always higher).';
COMMENT ON COLUMN group_differences.p IS 'Two-sided; NULL if not_tested gives a reason.';
COMMENT ON COLUMN group_differences.p_adjusted IS 'Benjamini-Hochberg, over the distinct tests of the dataset.';
COMMENT ON COLUMN group_differences.time IS 'The two visits whose change was compared; NULL without --time.';
COMMENT ON COLUMN group_differences.same_as IS 'The cell type with identical values, which counts once in p_adjusted.';
COMMENT ON COLUMN group_differences.holds_as_ratio IS 'For a finding: whether it persists relative to the other cell types.';
COMMENT ON COLUMN group_differences.agreeing_methods IS 'For a finding: the methods that give the same sign with p < 0.05. Those that do not are in other_methods.';
COMMENT ON COLUMN group_differences.dataset IS '`pooled` for the random-effects combination of n_datasets datasets.';

CREATE TABLE associations (
    study_id INTEGER NOT NULL,
    cell_type VARCHAR NOT NULL,
    n_subjects INTEGER NOT NULL,
    effect DOUBLE,
    low DOUBLE,
    high DOUBLE,
    p DOUBLE CHECK (p BETWEEN 0 AND 1),
    p_adjusted DOUBLE CHECK (p_adjusted BETWEEN 0 AND 1),
    standard_error DOUBLE,
    same_as VARCHAR,
    not_tested VARCHAR,
    holds_as_ratio BOOLEAN,
    agreeing_methods VARCHAR,
    other_methods VARCHAR,
    dataset VARCHAR,
    n_datasets INTEGER,
    tau_squared DOUBLE,
    i_squared DOUBLE,
    heterogeneity_p DOUBLE
);
COMMENT ON TABLE associations IS 'Each cell type against a continuous variable, from `associate`. Shared columns are as in group_differences.';
COMMENT ON COLUMN associations.effect IS 'The change of the estimate per unit of the variable.';

CREATE TABLE survival_effects (
    study_id INTEGER NOT NULL,
    cell_type VARCHAR NOT NULL,
    n_subjects INTEGER NOT NULL,
    n_events INTEGER NOT NULL,
    hazard_ratio DOUBLE,
    effect DOUBLE,
    low DOUBLE,
    high DOUBLE,
    p DOUBLE CHECK (p BETWEEN 0 AND 1),
    p_adjusted DOUBLE CHECK (p_adjusted BETWEEN 0 AND 1),
    wald_p DOUBLE,
    likelihood_ratio_p DOUBLE,
    proportional_hazards_p DOUBLE,
    log_rank_p DOUBLE,
    standard_error DOUBLE,
    same_as VARCHAR,
    not_tested VARCHAR,
    holds_as_ratio BOOLEAN,
    agreeing_methods VARCHAR,
    other_methods VARCHAR,
    dataset VARCHAR,
    n_datasets INTEGER,
    tau_squared DOUBLE,
    i_squared DOUBLE,
    heterogeneity_p DOUBLE
);
COMMENT ON TABLE survival_effects IS 'A Cox model per cell type, from `survival`. Shared columns are as in group_differences.';
COMMENT ON COLUMN survival_effects.effect IS 'The log hazard ratio per standard deviation; low and high are on this scale.';
COMMENT ON COLUMN survival_effects.p IS 'The larger of wald_p and likelihood_ratio_p.';
COMMENT ON COLUMN survival_effects.log_rank_p IS 'Between the subjects above and not above the median, without covariates.';

CREATE TABLE survival_curves (
    study_id INTEGER NOT NULL,
    dataset VARCHAR NOT NULL,
    cell_type VARCHAR NOT NULL,
    half VARCHAR NOT NULL CHECK (half IN ('low', 'high')),
    time DOUBLE NOT NULL,
    survival DOUBLE NOT NULL,
    n_at_risk INTEGER NOT NULL,
    n_censored INTEGER NOT NULL
);
COMMENT ON TABLE survival_curves IS 'Kaplan-Meier curves of the subjects above (high) and not above (low) the median of each cell type.';
