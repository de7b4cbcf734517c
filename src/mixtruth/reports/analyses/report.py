"""The report of one analysis, and the description of its tests."""

from mixtruth.analysis.results import Analysis
from mixtruth.core.digests import get_code_version
from mixtruth.reports.analyses.sections import build_analysis_sections
from mixtruth.reports.citations import Citations, format_list
from mixtruth.reports.methods_text import describe_estimates
from mixtruth.reports.page import Report

_FDR_CITATION = (
    "Benjamini and Hochberg, Journal of the Royal Statistical Society B 1995, "
    "doi:10.1111/j.2517-6161.1995.tb02031.x"
)
_HAZARDS_CITATION = "Grambsch and Therneau, Biometrika 1994, doi:10.1093/biomet/81.3.515"
_POOLING_CITATION = (
    "Paule and Mandel, Journal of Research of the National Bureau of Standards 1982, "
    "doi:10.6028/jres.087.022"
)


def build_analysis_report(analysis: Analysis) -> Report:
    citations = Citations()
    cohorts = {name: [estimate] for name, estimate in analysis.estimates.items()}
    methods = citations.build_section(
        describe_estimates(cohorts, [get_code_version()], citations),
        describe_tests(analysis, citations),
    )
    return Report(
        f"Cell types in {format_list(analysis.estimates)}",
        analysis.summary,
        [*build_analysis_sections([analysis]), methods],
    )


def describe_tests(analysis: Analysis, citations: Citations) -> str:
    parameters, table = analysis.parameters, analysis.table
    covariates = parameters["covariates"]
    adjustment = f", adjusted for {format_list(covariates)}" if covariates else ""
    sentences = ["Gene sets were scored by ssGSEA."] * bool(parameters["gene_sets"])
    if analysis.kind == "comparison":
        subject = f"Groups of {parameters['by']} were compared on one value per subject"
        if parameters["time"]:
            subject += f", its change between visits ({parameters['time']}),"
        if "rank_biserial" in table:
            names = ("signed-rank test (paired)" if x else "rank-sum test" for x in table["paired"])
            test = f"the two-sided Wilcoxon {format_list(names)}, with Hodges-Lehmann differences"
        else:
            test = "linear models" + " of paired differences" * bool(table["paired"].all())
        sentences.append(f"{subject} by {test}{adjustment}.")
    elif analysis.kind == "association":
        sentences.append(
            f"Each cell type was regressed on {parameters['variable']} by least squares, on one "
            f"value per subject{adjustment}."
        )
    else:
        sentences.append(
            f"One Cox model of {parameters['time']} was fitted per standardised cell type"
            f"{adjustment}, with Efron's method for ties. The p-value is the larger of the Wald "
            "and likelihood-ratio p-values. Proportional hazards were tested on scaled Schoenfeld "
            f"residuals {citations.cite(_HAZARDS_CITATION)}. Kaplan-Meier curves were split at the "
            "median and compared by the log-rank test."
        )
    if len(analysis.estimates) > 1:
        sentences.append(
            f"The datasets {format_list(analysis.estimates)} were analysed separately and pooled "
            f"by random effects {citations.cite(_POOLING_CITATION)}."
        )
    excluded = "Types below detection" + " and flagged samples" * (
        not parameters["include_flagged"]
    )
    sentences.append(
        f"{excluded} were excluded, and p-values were adjusted for the false discovery rate "
        f"{citations.cite(_FDR_CITATION)}."
    )
    return " ".join(sentences)
