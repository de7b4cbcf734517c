"""Typical cell fractions of mouse samples, and mRNA per cell, as priors for the mouse model.

They are round textbook values for laboratory strains, and were fitted to no cohort. For platelets
and red cells, the fractions represent RNA.
"""

from mixtruth.methods.mixtruth.training.compositions import Scenario
from mixtruth.methods.mixtruth.training.pipeline import MRNA_CONTENT

# Leukocytes are as in the human model. Dividing cells and those of solid tissue hold more.
CONTENT_BY_TYPE = MRNA_CONTENT | {
    "immature_neutrophil": 1.2,
    "germinal_centre_b": 2.0,
    "activated_memory_cd4_t": 2.0,
    "hematopoietic_progenitor": 2.5,
    "stromal": 2.0,
    "cancer": 3.0,
}

BLOOD = {
    "mature_b": 0.42,
    "immature_b": 0.005,
    "plasma": 0.001,
    "cd4_t": 0.14,
    "regulatory_t": 0.012,
    "naive_cd8_t": 0.07,
    "memory_cd8_t": 0.025,
    "gamma_delta_t": 0.004,
    "nkt": 0.003,
    "nk": 0.04,
    "monocyte": 0.07,
    "myeloid_dendritic": 0.004,
    "plasmacytoid_dendritic": 0.003,
    "mature_neutrophil": 0.14,
    "immature_neutrophil": 0.005,
    "basophil": 0.004,
    "platelet": 0.04,
    "erythroid": 0.06,
}
SPLEEN = BLOOD | {
    "mature_b": 0.5,
    "germinal_centre_b": 0.008,
    "plasma": 0.005,
    "cd4_t": 0.17,
    "regulatory_t": 0.022,
    "activated_memory_cd4_t": 0.003,
    "nkt": 0.009,
    "nk": 0.03,
    "monocyte": 0.02,
    "macrophage": 0.015,
    "myeloid_dendritic": 0.015,
    "mature_neutrophil": 0.02,
    "immature_neutrophil": 0.01,
    "hematopoietic_progenitor": 0.003,
    "platelet": 0.005,
    "erythroid": 0.04,
    "fibroblast": 0.004,
    "endothelial": 0.004,
}
# Infection and tumours expand the myeloid cells of blood and spleen several times.
INFLAMED = BLOOD | {
    "mature_b": 0.2,
    "memory_cd8_t": 0.05,
    "monocyte": 0.12,
    "mature_neutrophil": 0.35,
    "immature_neutrophil": 0.06,
}
LYMPH_NODE = SPLEEN | {
    "mature_b": 0.3,
    "cd4_t": 0.32,
    "regulatory_t": 0.04,
    "naive_cd8_t": 0.19,
    "memory_cd8_t": 0.04,
    "nk": 0.008,
    "monocyte": 0.004,
    "macrophage": 0.006,
    "mature_neutrophil": 0.002,
    "immature_neutrophil": 0.0002,
    "erythroid": 0.0005,
    "platelet": 0.0005,
    "cancer": 0.003,
}
MARROW = {name: 0.12 * share for name, share in SPLEEN.items()} | {
    "immature_b": 0.14,
    "plasma": 0.004,
    "nk": 0.01,
    "monocyte": 0.1,
    "macrophage": 0.008,
    "plasmacytoid_dendritic": 0.015,
    "mature_neutrophil": 0.08,
    "immature_neutrophil": 0.3,
    "basophil": 0.008,
    "hematopoietic_progenitor": 0.03,
    "erythroid": 0.12,
    "platelet": 0.008,
}
THYMUS = {name: 0.02 * share for name, share in LYMPH_NODE.items()} | {
    "thymocyte": 0.85,
    "cd4_t": 0.08,
    "naive_cd8_t": 0.03,
    "cancer": 0.003,
}
PERITONEUM = {name: 0.3 * share for name, share in BLOOD.items() if name != "erythroid"} | {
    "mature_b": 0.35,
    "macrophage": 0.35,
    "myeloid_dendritic": 0.015,
    "mature_neutrophil": 0.01,
    "mast": 0.015,
}
INFILTRATE = {
    "mature_b": 0.015,
    "plasma": 0.002,
    "cd4_t": 0.018,
    "regulatory_t": 0.01,
    "activated_memory_cd4_t": 0.004,
    "naive_cd8_t": 0.004,
    "memory_cd8_t": 0.035,
    "gamma_delta_t": 0.003,
    "nkt": 0.003,
    "nk": 0.02,
    "monocyte": 0.05,
    "macrophage": 0.1,
    "myeloid_dendritic": 0.015,
    "plasmacytoid_dendritic": 0.002,
    "mature_neutrophil": 0.025,
    "immature_neutrophil": 0.002,
    "mast": 0.002,
}
TUMOUR = INFILTRATE | {
    "fibroblast": 0.05,
    "pericyte": 0.008,
    "endothelial": 0.025,
    "erythroid": 0.001,
    "cancer": 0.5,
}
# Tumours with few leukocytes, and healthy organs.
COLD_TISSUE = {name: 0.25 * share for name, share in TUMOUR.items()} | {
    "endothelial": 0.03,
    "fibroblast": 0.03,
    "cancer": 0.85,
}
SCENARIOS = (
    Scenario(0.15, BLOOD, 0.3, 2.0),
    Scenario(0.12, SPLEEN, 0.3, 2.0),
    Scenario(0.06, INFLAMED, 0.5, 1.5),
    Scenario(0.06, LYMPH_NODE, 0.3, 2.0),
    Scenario(0.07, MARROW, 0.3, 1.5),
    Scenario(0.02, THYMUS, 0.3, 1.5),
    Scenario(0.03, PERITONEUM, 0.5, 1.5),
    Scenario(0.05, INFILTRATE | {"cancer": 0.003}, 0.6, 1.2),
    Scenario(0.17, TUMOUR, 0.6, 1.2),
    Scenario(0.07, COLD_TISSUE, 0.7, 1.1),
    Scenario(0.2, {}),
)
