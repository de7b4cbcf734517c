-- Every pair of methods on the same resamples: the lead in Pearson, and its Bayes factor.
-- A factor above 3 means that the first is better; 0 wins against 0 is a tie.
-- Variables: benchmark_id (default: the latest).
with overall as (
    select entrant, draw, value
    from bootstraps
    where benchmark_id = coalesce(getvariable('benchmark_id')::integer, (from latest_benchmark))
        and dataset is null and metric = 'pearson' and value is not null
),

duels as (
    select
        ours.entrant,
        theirs.entrant as rival,
        avg(ours.value - theirs.value) as lead,
        quantile_cont(ours.value - theirs.value, 0.025) as lead_low,
        quantile_cont(ours.value - theirs.value, 0.975) as lead_high,
        count(*) filter (ours.value > theirs.value) as wins,
        count(*) filter (ours.value < theirs.value) as losses
    from overall as ours
    join overall as theirs on ours.draw = theirs.draw and ours.entrant <> theirs.entrant
    group by ours.entrant, theirs.entrant
)

select
    entrant, rival, lead, lead_low, lead_high, wins, losses,
    case
        when losses > 0 then wins / losses
        when wins > 0 then 'infinity'::double
        else 1
    end as bayes_factor
from duels
order by entrant, lead desc;
