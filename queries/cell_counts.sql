-- Cells in each well as a share of the plate's controls, the emptiest first. Needs the results.
SELECT plate, well, compound, cells,
       round(cells / avg(CASE WHEN is_control THEN cells END) OVER (PARTITION BY plate), 2) AS relative_cells
FROM wells
ORDER BY relative_cells, plate, well
LIMIT 20;
