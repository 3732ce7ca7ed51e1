-- Classify the cells by a model, and rank the wells by enrichment against a prior from their own plate.
-- Needs the cells, and the model in the results or in --rules.
SELECT plate, well, compound, positives, total,
       fitted_enrichment_score(positives, total) OVER (PARTITION BY plate) AS score
FROM (
    SELECT plate, well, compound, count(*) FILTER (WHERE class = 'mitotic') AS positives, count(class) AS total
    FROM classify('mitotic')
    GROUP BY plate, well, compound
)
ORDER BY score DESC, plate, well
LIMIT 20;
