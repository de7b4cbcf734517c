"""Ontology labels for GEO samples: cell type, tissue, disease, cell line and donor attributes."""
