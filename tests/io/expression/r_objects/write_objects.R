# Writes objects with the slots of classes of Matrix, Bioconductor and Seurat, using only base R.
# Run `Rscript write_objects.R` in this directory. The results are committed, so tests need no R.
# counts.csv.xz holds Poisson counts of three random profiles, at depths that differ a hundredfold.
saveRDS <- function(object, file) base::saveRDS(object, file, compress = "xz")
counts <- as.matrix(read.csv("counts.csv.xz", row.names = 1))
cells <- read.csv("cells.csv", row.names = 1, stringsAsFactors = TRUE)

create_object <- function(class_name, ...) {
  slots <- list(...)
  setClass(class_name, slots = names(slots))
  do.call(new, c(list(class_name), slots))
}
create_sparse <- function(values) {
  is_stored <- values != 0
  create_object(
    "dgCMatrix",
    i = row(values)[is_stored] - 1L, p = as.integer(c(0, cumsum(colSums(is_stored)))),
    x = as.double(values[is_stored]), Dim = dim(values),
    Dimnames = list(rownames(values), colnames(values))
  )
}
sparse <- create_sparse(counts)
logs <- create_sparse(log1p(counts))
create_table <- function(columns, names = NULL) {
  create_object("DFrame", rownames = names, listData = as.list(columns))
}
create_experiment <- function(class_name, assays, ...) {
  create_object(
    class_name,
    assays = create_object("SimpleAssays", data = create_object("SimpleList", listData = assays)),
    colData = create_table(cells, rownames(cells)), elementMetadata = create_table(list()), ...
  )
}
create_seurat <- function(assay) {
  create_object(
    "Seurat",
    assays = list(SCT = create_object("SCTAssay", key = "sct_"), RNA = assay), active.assay = "SCT",
    meta.data = cells["donor"], active.ident = setNames(cells$cell_type, rownames(cells))
  )
}

assays <- list(counts = unname(counts), tpm = unname(counts) / 2)
saveRDS(create_experiment("SummarizedExperiment", assays, NAMES = rownames(counts)), "summarized.rds")
ranges <- create_object(
  "GRanges",
  ranges = create_object("IRanges", NAMES = paste0("locus", seq_len(nrow(counts)))),
  elementMetadata = create_table(list(gene_name = rownames(counts)))
)
saveRDS(create_experiment("DESeqDataSet", assays["counts"], rowRanges = ranges), "ranged.rds")
assays <- list(logcounts = logs, counts = sparse)
saveRDS(create_experiment("SingleCellExperiment", assays, int_colData = 1), "single_cell.rds")
phenotypes <- create_object("AnnotatedDataFrame", data = cells)
values <- list2env(list(exprs = counts), parent = emptyenv())
saveRDS(create_object("ExpressionSet", assayData = values, phenoData = phenotypes), "eset.rds")
saveRDS(list(counts = counts, samples = cells), "edger.rds")
saveRDS(list(abundance = counts / 2, counts = counts, countsFromAbundance = "no"), "tximport.rds")
saveRDS(sparse, "sparse.rds")
saveRDS(create_object("Unknown", key = 1), "unknown.rds")

seurat <- create_seurat(create_object("Assay", counts = sparse, data = logs))
save(seurat, file = "seurat3.RData", compress = "bzip2")
is_odd <- seq_len(ncol(counts)) %% 2 == 1
is_detected <- rowSums(counts[, is_odd]) > 0
create_map <- function(names, ...) structure(cbind(...), dimnames = list(names, ...names()))
assay <- create_object(
  "Assay5",
  layers = list(
    counts.a = create_sparse(unname(counts[is_detected, is_odd])),
    counts.b = create_sparse(unname(counts[, !is_odd]))
  ),
  cells = create_map(colnames(counts), counts.a = is_odd, counts.b = !is_odd),
  features = create_map(rownames(counts), counts.a = is_detected, counts.b = TRUE)
)
saveRDS(create_seurat(assay), "seurat5.rds")
