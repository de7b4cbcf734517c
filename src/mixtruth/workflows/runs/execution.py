"""Run one entrant on one cohort, and convert its errors into a result."""

import traceback
from dataclasses import dataclass
from typing import Literal

from mixtruth.core.errors import ClusterError, DownloadError, MixtruthError, NotApplicableError
from mixtruth.core.estimates import Estimate
from mixtruth.core.expression import Expression
from mixtruth.execution.pool import restore_keyboard_interrupt
from mixtruth.workflows.runs.entrants import Entrant


@dataclass(frozen=True, eq=False)
class EntrantResult:
    status: Literal["finished", "skipped", "failed"]
    estimate: Estimate | None = None
    reason: str | None = None
    """The error message, if `status` is not `finished`."""
    log: str | None = None


def run_entrant(
    entrant: Entrant, expression: Expression, dataset_name: str, seed: int
) -> EntrantResult:
    """Run `entrant`. Only `ClusterError` and Ctrl-C propagate, so that other entrants finish."""
    try:
        with restore_keyboard_interrupt():
            estimate, log = entrant.estimator(expression, dataset_name, seed)
    except ClusterError:
        raise
    except (NotApplicableError, DownloadError) as error:
        return EntrantResult("skipped", reason=str(error))
    except MixtruthError as error:
        return EntrantResult("failed", reason=str(error), log=getattr(error, "log", None))
    except Exception as error:
        return EntrantResult("failed", reason=repr(error), log=traceback.format_exc())
    return EntrantResult("finished", estimate, log=log)


def build_no_result_error(
    entrant_name: str, dataset_name: str, reason: str | None, *, has_logs: bool = False
) -> NotApplicableError:
    """Build the error for a command in which no run finished, from its first run's `reason`."""
    hint = " `mixtruth query method_logs` shows the logs." if has_logs else ""
    return NotApplicableError(
        f"No method gave a result. {entrant_name} on {dataset_name}: {reason}{hint}",
        code="no_results",
    )
