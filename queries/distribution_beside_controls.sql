-- Where one compound's cells fall among the controls' bins, replicates pooled. Needs the results.
SELECT concentration, bin,
       round(100.0 * sum(count) / sum(sum(count)) OVER (PARTITION BY concentration), 1) AS percent,
       round(100 * avg(control_share), 1) AS control_percent
FROM bins
JOIN wells USING (plate, well)
JOIN cutoffs USING (control_group, feature, bin)
WHERE compound = 'cpd13' AND bins.feature = 'Nuclei_Intensity_MeanIntensity_DNA'
GROUP BY concentration, bin
ORDER BY concentration, bin;
