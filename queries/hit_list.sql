-- The hits that most of their wells agree on, with the feature that moved most. Needs the results.
SELECT treatment, round(score, 1) AS score, q_value, round(relative_cells, 2) AS relative_cells, feature, change
FROM hits LEFT JOIN (SELECT * FROM hit_features WHERE rank = 1) USING (treatment)
WHERE is_hit AND (is_toxic OR (2 * agreeing_wells > wells AND NOT possible_position_effect))
ORDER BY score DESC, treatment;
