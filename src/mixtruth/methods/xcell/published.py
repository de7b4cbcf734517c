"""xCell's published reference, converted from the data file of its R package."""

from pathlib import Path

import pandas as pd

from mixtruth.io.rdata import read_r
from mixtruth.references.published import PublishedReference, Repository
from mixtruth.references.reference import Tables, build_gene_table


def _convert_published_file(path: Path) -> Tables:
    data = read_r(path)["xCell.data"]
    signatures = pd.DataFrame(
        [
            (name, name.split("%")[0], gene)
            for gene_set in data["signatures"]
            for name in gene_set.setName.tolist()
            for gene in gene_set.geneIds.tolist()
        ],
        columns=["signature", "cell_type", "gene"],
    )
    tables = {"genes": build_gene_table(data["genes"]), "signatures": signatures}
    for platform, parameters in (("rnaseq", data["spill"]), ("array", data["spill.array"])):
        types = pd.Index(sorted(parameters["K"].index, key=str.lower), name="cell_type")
        calibration = parameters["fv"].loc[types, ["V2", "V3"]].to_numpy(dtype=float)
        nulls = pd.concat({i: table.T for i, table in enumerate(parameters["beta_params"])})
        tables[f"spillover_{platform}"] = parameters["K"].loc[types, list(types)]
        tables[f"calibration_{platform}"] = pd.DataFrame(calibration, types, ["power", "scale"])
        tables[f"nulls_{platform}"] = nulls.rename_axis(["table", "cell_type"]).reset_index()
    return tables


_REPOSITORY = Repository("dviraran/xCell", "20e2919eefd37e15af35f29f4944e30697098a28")
PUBLISHED_REFERENCE = PublishedReference(
    files=(
        _REPOSITORY.pin_file(
            "data/xCell.data.rda",
            "71711ae117af1b544ecaac34da1e3da5b67d72b88bc5f38394e3480ee3f89150",
        ),
    ),
    convert=_convert_published_file,
    credits="Aran, Hu and Butte, Genome Biology 2017. GPL-3.0.",
    sources=("fantom5_immune", "blueprint_encode_means", "iris_means", "dmap_means", "hpca_means"),
)
