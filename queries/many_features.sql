-- Try ten bins on every nuclear feature without a run: how many wells differ, at a 5% false discovery rate?
-- Needs the cells and the controls.
SELECT feature, count(*) FILTER (WHERE q_value < 0.05) AS changed_wells, count(q_value) AS tested_wells
FROM (
    SELECT feature, benjamini_hochberg(p_value) OVER (PARTITION BY feature) AS q_value
    FROM test_features('Nuclei_*', 10)
)
GROUP BY feature
ORDER BY changed_wells DESC, feature;
