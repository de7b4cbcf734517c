-- Why GEO samples have their labels: each field, the words matched, and the rule.
-- Variables: gsm (default: every sample).
select gsm, status, geo_labels.cell_type as suggested, field, text, matched, rule, effect, rules
from geo_evidence
join geo_labels using (gsm)
where getvariable('gsm') is null or gsm = getvariable('gsm')::varchar
order by gsm, field, rule;
