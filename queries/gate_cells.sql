-- The share of each treatment's cells above the controls' 99th percentile. Needs the cells and the results.
SELECT compound, concentration, count(*) AS cells,
       round(100 * avg(CAST(Nuclei_Intensity_MeanIntensity_DNA > percentile_99 AS INT)), 1) AS percent_bright
FROM cells
JOIN features ON control_group = plate AND feature = 'Nuclei_Intensity_MeanIntensity_DNA'
GROUP BY compound, concentration
ORDER BY percent_bright DESC, compound, concentration
LIMIT 10;
