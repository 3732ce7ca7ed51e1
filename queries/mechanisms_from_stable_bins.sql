-- Janosch et al. 2019, from the cells to mechanisms: bin some features by the controls, keep those whose control wells
-- agree, and give each well the mechanism of its nearest other well. It gives what `run` and `evaluate` give.
-- Needs the cells and the controls. To adapt it, change the two lists of features, and the column `moa`.
WITH measured AS (
    SELECT plate, well, is_control,
           unnest(['Nuclei_AreaShape_Area', 'Nuclei_Intensity_MeanIntensity_DNA', 'Cells_AreaShape_FormFactor',
                   'Cells_Intensity_MeanIntensity_Actin', 'Cells_Granularity_1_Actin']) AS feature,
           unnest([Nuclei_AreaShape_Area, Nuclei_Intensity_MeanIntensity_DNA, Cells_AreaShape_FormFactor,
                   Cells_Intensity_MeanIntensity_Actin, Cells_Granularity_1_Actin]) AS x
    FROM cells JOIN wells USING (plate, well)
),
bounds AS (
    SELECT plate, feature, percentile_cutoffs(x, 5) AS edges FROM measured WHERE is_control GROUP BY plate, feature
),
counted AS (
    SELECT plate, well, feature, is_control, bin_counts(x, edges) AS counts
    FROM measured JOIN bounds USING (plate, feature)
    WHERE x IS NOT NULL
    GROUP BY plate, well, feature, is_control
),
binned AS (
    SELECT *, sum(n) OVER own_well AS cells, 100.0 * n / sum(n) OVER own_well AS percent
    FROM (SELECT plate, well, feature, is_control, unnest(generate_series(1, 5)) AS bin, unnest(counts) AS n FROM counted)
    WHERE n IS NOT NULL
    WINDOW own_well AS (PARTITION BY plate, well, feature)
),
beside_controls AS (
    SELECT *, sum(n) FILTER (WHERE is_control) OVER own_bin AS expected,
           (percent - avg(percent) FILTER (WHERE is_control) OVER own_bin)
               / nullif(stddev(percent) FILTER (WHERE is_control) OVER own_bin, 0) AS z
    FROM binned
    WINDOW own_bin AS (PARTITION BY plate, feature, bin)
),
stable AS (
    SELECT feature
    FROM (
        SELECT feature, bonferroni(chi_square_p(n, expected)) OVER (PARTITION BY plate, feature) > 0.05 AS passes
        FROM beside_controls
        WHERE is_control
        GROUP BY plate, well, feature
    )
    GROUP BY feature
    HAVING avg(CAST(passes AS INT)) >= 0.9
),
profiles AS (
    SELECT plate, well, moa, array_agg(z ORDER BY feature, bin) AS profile
    FROM beside_controls JOIN wells USING (plate, well)
    WHERE feature IN (SELECT feature FROM stable) AND moa IS NOT NULL AND beside_controls.cells >= 10
    GROUP BY plate, well, moa
)
SELECT own.plate, own.well, own.moa, own.profile,
       first_value(other.moa ORDER BY cosine_distance(own.profile, other.profile)) AS predicted
FROM profiles AS own JOIN profiles AS other ON own.plate <> other.plate OR own.well <> other.well
GROUP BY own.plate, own.well, own.moa, own.profile
ORDER BY own.plate, own.well;
