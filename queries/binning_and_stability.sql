-- The whole binning and stability method for one feature, from the cells. It gives what `run` gives.
-- Needs the cells and the controls. To adapt it, change the feature in `measured`.
WITH measured AS (
    SELECT plate, well, is_control, Nuclei_AreaShape_Area AS x
    FROM cells JOIN wells USING (plate, well)
),
bounds AS (
    SELECT plate, percentile_cutoffs(x, 5) FILTER (WHERE is_control) AS edges
    FROM measured
    GROUP BY plate
),
counted AS (
    SELECT plate, well, is_control, bin_counts(x, edges) AS counts
    FROM measured JOIN bounds USING (plate)
    WHERE x IS NOT NULL
    GROUP BY plate, well, is_control
),
-- A bin that ties leave no width has a NULL count.
binned AS (
    SELECT *, 100.0 * n / sum(n) OVER (PARTITION BY plate, well) AS percent
    FROM (SELECT plate, well, is_control, unnest(generate_series(1, 5)) AS bin, unnest(counts) AS n FROM counted)
    WHERE n IS NOT NULL
),
controls AS (
    SELECT plate, bin, sum(n) AS expected, avg(percent) AS mean, stddev(percent) AS sd
    FROM binned
    WHERE is_control
    GROUP BY plate, bin
),
tested AS (
    SELECT plate, well, is_control,
           array_agg(n ORDER BY bin) AS counts,
           array_agg(CASE WHEN sd > 1e-12 THEN (percent - mean) / sd END ORDER BY bin) AS z,
           chi_square_p(n, expected) AS p_value
    FROM binned JOIN controls USING (plate, bin)
    GROUP BY plate, well, is_control
),
judged AS (
    SELECT *, bonferroni(CASE WHEN is_control THEN p_value END) OVER (PARTITION BY plate) > 0.05 AS is_stable
    FROM tested
)
SELECT *, avg(CAST(is_stable AS INT)) OVER () AS stable_fraction
FROM judged
ORDER BY plate, well;
