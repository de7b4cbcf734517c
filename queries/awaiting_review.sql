-- GEO samples that have no label until a person decides, with the reason.
select gsm, suggested, reason, annotation_id, annotation
from geo_curated
where status = 'review'
order by count(*) over (partition by annotation_id) desc, annotation_id, gsm;
