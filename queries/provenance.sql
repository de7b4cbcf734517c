-- What produced each run: effective options, input metadata, version, commit, libraries and tags.
-- Variables: run_id and method (default: all).
with tagged_runs as (
    select run_id, key || '=' || value as tag
    from tags
    join (
        select 'benchmark' as owner, benchmark_id as owner_id, run_id from benchmark_runs
        union all
        select 'study', study_id, run_id from study_runs
    ) using (owner, owner_id)
)

select
    run_id, dataset, method, reference, status, method_version, git_commit, git_dirty, source,
    coalesce(used_options, options) as options, platform, unit, scale, tissue, species, libraries,
    (select string_agg(distinct tag, ', ' order by tag) from tagged_runs where run_id = runs.run_id)
        as tags
from runs
left join run_provenance using (run_id)
where run_id = coalesce(getvariable('run_id')::integer, run_id)
    and method = coalesce(getvariable('method')::varchar, method)
order by run_id desc;
