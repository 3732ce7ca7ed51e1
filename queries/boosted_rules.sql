-- Jones et al. 2009, first half: learn five rules from labelled cells by gentle boosting. It gives what `train` gives.
-- Needs the cells. To adapt it, change the two lists of features, the labelled cells, and what makes a cell positive.
WITH RECURSIVE labelled AS (
    SELECT *, 1.0 / count(*) OVER (PARTITION BY label) AS prior
    FROM (
        SELECT row_number() OVER () AS cell, CASE WHEN compound = 'positive' THEN 1 ELSE -1 END AS label,
               ['Nuclei_AreaShape_Area', 'Nuclei_Intensity_MeanIntensity_DNA', 'Cells_AreaShape_FormFactor'] AS features,
               [Nuclei_AreaShape_Area, Nuclei_Intensity_MeanIntensity_DNA, Cells_AreaShape_FormFactor] AS measured
        FROM cells
        WHERE plate = 'SIM01' AND compound IN ('positive', 'DMSO')
    )
),
-- Each round has a row for each cell and feature, with the cell's score so far and the rule that the round chose.
rounds AS (
    SELECT 0 AS rule, cell, label, prior, unnest(features) AS feature, unnest(measured) AS x, 0.0 AS score,
           '' AS chosen, 0.0 AS threshold, 0.0 AS if_above, 0.0 AS if_not
    FROM labelled
    UNION ALL
    SELECT rule + 1, cell, label, prior, feature, x,
           score + sum(CASE WHEN feature = best THEN CASE WHEN x > cut THEN a ELSE b END END) OVER (PARTITION BY cell),
           best, cut, a, b
    FROM (
        SELECT rule, cell, label, prior, feature, x, score,
               first_value(feature) OVER by_gain AS best, first_value(x) OVER by_gain AS cut,
               first_value(vote_above / weight_above) OVER by_gain AS a,
               first_value(vote_below / weight_below) OVER by_gain AS b
        FROM (
            SELECT rule, cell, label, prior, feature, x, score, max(x) OVER (PARTITION BY feature) AS largest,
                   sum(weight) OVER up_to AS weight_below, sum(weight * label) OVER up_to AS vote_below,
                   sum(weight) OVER own - sum(weight) OVER up_to AS weight_above,
                   sum(weight * label) OVER own - sum(weight * label) OVER up_to AS vote_above
            FROM (SELECT *, prior * exp(-label * score) AS weight FROM rounds WHERE rule < 5)
            WINDOW own AS (PARTITION BY feature), up_to AS (PARTITION BY feature ORDER BY x)
        )
        -- The split with the least squared error explains the most.
        WINDOW by_gain AS (
            ORDER BY x = largest, vote_above * vote_above / weight_above + vote_below * vote_below / weight_below DESC, x
        )
    )
)
SELECT DISTINCT rule, chosen AS feature, threshold, if_above, if_not FROM rounds WHERE rule > 0 ORDER BY rule;
