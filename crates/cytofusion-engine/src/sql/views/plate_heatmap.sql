CREATE VIEW plate_heatmap AS
SELECT w.plate, w.well, w.well_row, w.well_column, left(w.well, length(w.well) - 2) AS row_name,
       CASE WHEN w.is_excluded THEN 'excluded' WHEN w.is_control THEN 'negative'
            WHEN w.is_positive_control THEN 'positive' ELSE 'sample' END AS role,
       s.treatment, w.cells, s.relative_cells, s.score, s.p_value, s.q_value
FROM wells w LEFT JOIN well_scores s ON w.plate = s.plate AND w.well = s.well
