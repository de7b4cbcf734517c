-- What your own methods printed, and the traceback of any failure; newest first.
select run_id, dataset, method, options, status, reason, log
from runs
where log <> '' and method = coalesce(getvariable('method'), method)
order by run_id desc;
