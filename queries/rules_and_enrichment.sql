-- Jones et al. 2009, second half: score each cell by rules, and each well by its enrichment for the positive cells.
-- It gives what `score` gives. Needs the cells. To adapt it, change the rules; these are those of mitotic.txt.
WITH voted AS (
    SELECT plate, well,
           CASE Nuclei_Intensity_MeanIntensity_DNA > 0.28 WHEN true THEN 1.0 WHEN false THEN -1.0 END AS first,
           CASE Nuclei_AreaShape_Area > 360.0 WHEN true THEN -0.75 WHEN false THEN 0.75 END AS second,
           CASE Cells_AreaShape_FormFactor > 0.36 WHEN true THEN 0.5 WHEN false THEN -0.5 END AS third
    FROM cells
),
-- A rule whose feature is missing abstains, and a cell on which all abstain has no class.
counted AS (
    SELECT plate, well, count(*) AS cells,
           count(*) FILTER (WHERE coalesce(first, 0) + coalesce(second, 0) + coalesce(third, 0) >= 0) AS positives
    FROM voted
    WHERE coalesce(first, second, third) IS NOT NULL
    GROUP BY plate, well
),
fitted AS (
    SELECT enrichment_prior(positives, cells) AS prior FROM counted
)
SELECT plate, well, cells, positives, prior['alpha'] AS alpha, prior['beta'] AS beta,
       enrichment_score(positives, cells, prior['alpha'], prior['beta']) AS score
FROM counted, fitted
ORDER BY score DESC, plate, well;
