CREATE VIEW quality_over_time AS
SELECT arrived.time, q.plate, q.measure, q.value
FROM plate_qc q LEFT JOIN (SELECT plate, max(modified) AS time FROM inputs GROUP BY plate) arrived ON q.plate = arrived.plate
