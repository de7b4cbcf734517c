-- The curation rules behind the labels that reviewers rejected or changed: where to improve them.
select
    rule,
    count(distinct gsm) filter (status <> 'accepted') as n_overruled,
    count(distinct gsm) filter (status = 'accepted') as n_accepted
from geo_evidence
join geo_curated using (gsm)
where effect = 'cell_type' and reviewer is not null
group by rule
having n_overruled > 0
order by n_overruled desc, rule;
