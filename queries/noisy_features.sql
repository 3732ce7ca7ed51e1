-- Features whose control wells disagree with each other, the worst first. Needs the results.
SELECT feature, stable_fraction, overdispersion
FROM stability
WHERE stable_fraction < 0.9
ORDER BY overdispersion DESC, feature;
