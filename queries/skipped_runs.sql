-- Runs that were skipped or failed, and why; newest first.
select run_id, dataset, method, reference, status, reason, created_at
from runs
where status <> 'finished'
order by run_id desc;
