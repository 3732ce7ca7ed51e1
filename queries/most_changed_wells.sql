-- The 20 wells that differ most from their controls in a stable feature. Needs the results.
SELECT plate, well, compound,
       first_value(feature ORDER BY log10_p, feature) AS feature,
       min(log10_p) AS log10_p
FROM tests
JOIN stability USING (feature)
JOIN wells USING (plate, well)
WHERE stable_fraction >= 0.9 AND log10_p IS NOT NULL
GROUP BY plate, well, compound
ORDER BY log10_p, plate, well
LIMIT 20;
