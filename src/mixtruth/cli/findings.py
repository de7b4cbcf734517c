"""`mixtruth compare`, `associate` and `survival`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from mixtruth.cli import common
from mixtruth.cli.tags import TagsOption, parse_tags

if TYPE_CHECKING:
    import pandas as pd

    from mixtruth.analysis.results import Analysis

app = typer.Typer()

DatasetsArgument = Annotated[
    list[str], typer.Argument(help="Datasets that were added with --samples; several are pooled.")
]
SubjectOption = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The subject of each sample; default: the subject column."),
]
BaselineOption = Annotated[
    str | None, typer.Option(metavar="GROUP", help="Compare every other group with this one.")
]
CovariatesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--covariate", metavar="NAME", help="Adjust for a column, estimate or gene; repeatable."
    ),
]
MethodOption = Annotated[
    str | None,
    typer.Option(metavar="NAME[:REFERENCE]", help="Default: the latest saved, else mixtruth."),
]
GeneSetsOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also test the gene sets of this GMT file.")
]
LevelOption = Annotated[
    Literal["coarse", "fine"] | None,
    typer.Option(case_sensitive=False, help="Default: every type that was estimated."),
]
TypesOption = Annotated[str | None, typer.Option(metavar="A,B", help="Only these cell types.")]
ReportOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write an HTML report with figures.")
]
IncludeFlaggedOption = Annotated[
    bool, typer.Option("--include-flagged", help="Keep the samples that the method flagged.")
]


@app.command()
def compare(
    context: typer.Context,
    datasets: DatasetsArgument,
    by: Annotated[str, typer.Option(metavar="COLUMN", help="The column that names the groups.")],
    groups: Annotated[
        list[str] | None,
        typer.Option("--group", metavar="GROUP", help="Only these, in this order; repeatable."),
    ] = None,
    baseline: BaselineOption = None,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Compare changes between these visits.")
    ] = None,
    covariates: CovariatesOption = None,
    method: MethodOption = None,
    gene_sets: GeneSetsOption = None,
    subject: SubjectOption = None,
    level: LevelOption = None,
    types: TypesOption = None,
    include_flagged: IncludeFlaggedOption = False,
    seed: common.SeedOption = 0,
    accept_licence: common.LicenceOption = False,
    tags: TagsOption = None,
    workspace: common.WorkspaceOption = None,
    out: common.OutOption = None,
    report: ReportOption = None,
) -> None:
    """Compare cell types between groups of samples."""
    _run_command("compare", context.params)


@app.command()
def associate(
    context: typer.Context,
    datasets: DatasetsArgument,
    variable: Annotated[
        str, typer.Option(metavar="COLUMN|GENE", help="A numeric column, or a gene.")
    ],
    covariates: CovariatesOption = None,
    method: MethodOption = None,
    gene_sets: GeneSetsOption = None,
    subject: SubjectOption = None,
    level: LevelOption = None,
    types: TypesOption = None,
    include_flagged: IncludeFlaggedOption = False,
    seed: common.SeedOption = 0,
    accept_licence: common.LicenceOption = False,
    tags: TagsOption = None,
    workspace: common.WorkspaceOption = None,
    out: common.OutOption = None,
    report: ReportOption = None,
) -> None:
    """Test cell types against a continuous variable or a gene."""
    _run_command("associate", context.params)


@app.command()
def survival(
    context: typer.Context,
    datasets: DatasetsArgument,
    time: Annotated[
        str, typer.Option(metavar="COLUMN", help="The time to the event or to censoring.")
    ],
    event: Annotated[
        str, typer.Option(metavar="COLUMN", help="Whether the event occurred: 1, TRUE or Dead.")
    ],
    covariates: CovariatesOption = None,
    method: MethodOption = None,
    gene_sets: GeneSetsOption = None,
    subject: SubjectOption = None,
    level: LevelOption = None,
    types: TypesOption = None,
    include_flagged: IncludeFlaggedOption = False,
    seed: common.SeedOption = 0,
    accept_licence: common.LicenceOption = False,
    tags: TagsOption = None,
    workspace: common.WorkspaceOption = None,
    out: common.OutOption = None,
    report: ReportOption = None,
) -> None:
    """Test cell types against survival, by Cox models."""
    _run_command("survival", context.params)


def _run_command(name: str, parameters: dict[str, Any]) -> None:
    """Call the `Workspace` method `name`, whose keywords are the command's parameters."""
    keywords: dict[str, Any] = dict(parameters, types=common.split_list(parameters["types"]))
    keywords["tags"] = parse_tags(keywords["tags"])
    out = Path(path) if (path := keywords.pop("out")) else None
    common.check_outputs(out)
    workspace = common.open_workspace(keywords.pop("workspace"))
    analysis: Analysis = getattr(workspace, name)(keywords.pop("datasets"), **keywords)
    common.print_notes(*analysis.notes)
    is_terminal = out is None and sys.stdout.isatty()
    common.output_table(_format_compact_table(analysis) if is_terminal else analysis.table, out)
    common.print_notes(analysis.summary, f"Stored as study {analysis.study_id}.")


def _format_compact_table(analysis: Analysis) -> pd.DataFrame:
    """Return the tested rows, pooled if there are any, with columns that fit on a line."""
    import numpy as np

    from mixtruth.analysis.results import select_final_rows

    table = select_final_rows(analysis.table).dropna(subset="p").sort_values("p", kind="stable")
    agreeing, other = (
        table[name].fillna("").map(lambda names: len(common.split_list(names) or ()))
        for name in ("agreeing_methods", "other_methods")
    )
    effect_name = next(name for name in ("hazard_ratio", "difference", "effect") if name in table)
    bounds = table[["low", "high"]].map(np.exp if effect_name == "hazard_ratio" else float)
    contrasts = [name for name in ("time", "group", "baseline") if name in table]
    compact = table[["cell_type", *(name for name in contrasts if table[name].nunique() > 1)]]
    return compact.assign(
        **{
            effect_name: table[effect_name].map("{:.3g}".format),
            "95% interval": [
                "" if np.isnan(low) else f"{low:.3g} to {high:.3g}" for low, high in bounds.values
            ],
            "adjusted p": table["p_adjusted"].map("{:.2g}".format),
            "methods agree": [
                f"{count} of {total}" if total else ""
                for count, total in zip(agreeing, agreeing + other, strict=True)
            ],
        }
    )
