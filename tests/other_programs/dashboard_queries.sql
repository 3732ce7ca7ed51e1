-- A query to a line. Each must give PostgreSQL's answer, in every time zone that is tried.
SELECT 2 ^ 10, 2 * 3 ^ 2, 1 + 2 ^ 3, -2 ^ 2, 2 ^ 3 ^ 2, 2 ^ -1, 4 ^ 0.5, 1 - 2 ^ 2
SELECT CAST(2.7 AS INT), CAST(-2.7 AS INT), 2.5::int, (-2.5)::int, 3.5::bigint, 2.5::float8::int, 3.5::float::smallint, 2.5::numeric(5, 1)::int
SELECT CAST(16777217 AS FLOAT), 16777217::float(53), CAST(16777217 AS REAL)::float8, 0.1::float = 0.1::double precision
SELECT round(2.5), round(2.5::float8), round(-0.5), round(2.675, 2), round(1234.5, -2), trunc(-2.7), floor(-2.5), ceil(2.1)
SELECT 7 / 2, -7 / 2, 7 % 3, -7 % 3, 7 / 2.0,  abs(-3),  power(2, 3), power(2, -1), sqrt(2), ln(10), log(100), log(2, 8), exp(1)
SELECT 10::float8::text, 1e-7::float8::text, 1e20::float8::text, 0.5::float8 || ' uM', 0.1::real::text, concat('a', 1::float8, NULL), 'abcdef'::varchar(3)
SELECT 'a' || NULL, greatest(1, NULL), least(2, 1.5), nullif(1, 1), coalesce(NULL, 2), NULL IS DISTINCT FROM 1, 1 NOT IN (2, NULL)
SELECT substring('abcdef', 2, 3), substring('abcdef' FROM 0 FOR 3), left('abc', -1), right('abc', 2), split_part('a/b', '/', 2), strpos('abc', 'c'), lpad('7', 3, '0'), initcap('ab cd')
SELECT 'A01' LIKE 'A_1', 'abc' ILIKE 'A%', 'a1' ~ '^a\d$', regexp_replace('aaa', 'a', 'b'), replace('aaa', 'a', 'b'), trim(both 'x' FROM 'xax'), length('µM'), upper('é')
SELECT plate, well, cells * cells * cells * cells, well_row * 100 + well_column, -cells, cells ^ 2 FROM wells
SELECT plate, well, CAST(cells / 2.0 AS INT), round(cells / 4.0), round(cells / 2::float8), (cells / 7.0)::int FROM wells
SELECT plate, avg(cells), avg(cells)::int, round(avg(cells)), round(avg(cells), 1), sum(cells) / count(*), 100 * sum(cells) / max(cells), max(cells) / count(*), stddev(cells), var_pop(cells), max(cells) - min(cells) FROM wells GROUP BY 1
SELECT well, round(avg(cells)), avg(cells)::int FROM wells GROUP BY 1
SELECT well, round(mean) FROM (SELECT well, avg(cells) AS mean FROM wells GROUP BY 1) AS means
SELECT treatment, score::int, round(score), round(score::numeric, 2), round(q_value::numeric, 4), (q_value / 1e12)::numeric > 0, -log(q_value) FROM hits
SELECT compound || ' ' || concentration, count(*) FILTER (WHERE cells > 150), bool_or(is_control) FROM wells GROUP BY 1
SELECT cells / 10 * 10 AS bucket, count(*) FROM wells GROUP BY cells / 10 * 10
SELECT plate, percentile_cont(0.5) WITHIN GROUP (ORDER BY cells), corr(cells, well_row), count(DISTINCT compound) FROM wells GROUP BY 1
SELECT plate, well, rank() OVER w - row_number() OVER (ORDER BY plate, well), lag(cells) OVER (ORDER BY plate, well), sum(cells) OVER w, percent_rank() OVER w FROM wells WINDOW w AS (PARTITION BY plate ORDER BY cells)
SELECT plate, well_row, sum(cells) FROM wells GROUP BY ROLLUP (plate, well_row)
SELECT DISTINCT ON (plate) plate, well FROM wells ORDER BY plate, cells DESC, well
SELECT string_agg(well, ',' ORDER BY well) FROM wells WHERE plate = 'SIM01' AND cells > 180
SELECT treatment FROM hits ORDER BY nullif(is_hit, false) DESC, treatment  LIMIT 5
SELECT count(*) FROM plates WHERE plate NOT IN (SELECT plate FROM wells WHERE cells > 190)
SELECT plate, (SELECT max(cells) FROM wells w WHERE w.plate = p.plate), CASE WHEN cells > 14000 THEN 'many' END FROM plates p
SELECT started::date, date_trunc('day', started), date_trunc('month', started), extract(hour FROM started), extract(dow FROM started), floor(extract(epoch FROM started) / 60) * 60 FROM runs
SELECT to_char(started, 'YYYY-MM-DD HH24:MI'), to_char(started, 'Dy DD Mon "at" HH12 AM'), started::timestamp, started AT TIME ZONE 'Asia/Tokyo', started AT TIME ZONE 'UTC' FROM runs
SELECT started >= TO_TIMESTAMP('2001-02-03 04:05:06.000007', 'YYYY-MM-DD HH24:MI:SS.US'), started < '2001-02-03', started > now() - interval '30 days' FROM runs
SELECT DATE_TRUNC('minute', started) + INTERVAL '5 seconds' * FLOOR(EXTRACT(SECOND FROM started) / 5), DATE_TRUNC('hour', started) + INTERVAL '15 minutes' * FLOOR(EXTRACT(MINUTE FROM started) / 15) FROM runs
SELECT TO_TIMESTAMP('2024-07-01 12:00:00.500000', 'YYYY-MM-DD HH24:MI:SS.US'), to_date('01/07/2024', 'DD/MM/YYYY'), to_timestamp(86400)
SELECT timestamptz '2024-07-01 12:00:00', '2024-01-01 00:30:00+00'::timestamptz::date, timestamp '2024-07-01 12:00:00' AT TIME ZONE 'America/New_York'
SELECT date '2024-03-01' - date '2024-02-01', date '2024-01-31' + interval '1 month' = timestamp '2024-02-29', date '2024-01-01' + 7, extract(week FROM date '2024-12-30'), date_trunc('week', timestamp '2024-05-05 10:00:00')
SELECT current_date, date_trunc('day', now()), timestamp '2024-01-01' + 1.5 * interval '1 day'
SELECT count(*) FROM generate_series(1, 10, 3)
SELECT well, well ~ 'A1', well !~* 'a0', well SIMILAR TO '(A|B)%', well SIMILAR TO 'A0', well NOT SIMILAR TO '_0[1-5]', well SIMILAR TO '[A-C][0-9]{2}|H1.', well LIKE 'A1%' FROM wells
SELECT count(*) FILTER (WHERE is_control IS DISTINCT FROM true AND plate = 'SIM01'), count(*) FILTER (WHERE compound IS NOT DISTINCT FROM 'DMSO' OR plate = 'SIM01' AND cells > 150), count(*) FILTER (WHERE NOT is_control IS DISTINCT FROM cells > 150 AND well_row = 2) FROM wells
SELECT plate, avg(sqrt(cells - 150)) FILTER (WHERE cells > 150), sum(1000 / (well_row - 1)) FILTER (WHERE well_row > 1), max(substr(compound, 4)::int) FILTER (WHERE compound LIKE 'cpd%') FROM wells GROUP BY 1
SELECT count(*) FROM (SELECT * FROM wells WHERE compound LIKE 'cpd%' OFFSET 0) AS own JOIN (VALUES (15), (13)) AS chosen (number) ON substr(compound, 4)::int = number
SELECT n, n / 2 FROM (SELECT 1 AS n UNION ALL SELECT 2.5) AS own
SELECT 1 UNION ALL SELECT 2.5
SELECT bottom, top FROM (SELECT 1 AS bottom, 2 AS top) AS own
SELECT plate, well, row_number() OVER (ORDER BY well DESC, plate) FROM (SELECT * FROM wells ORDER BY cells, plate, well OFFSET 370) AS last
SELECT plate, well FROM (SELECT * FROM wells ORDER BY cells, plate, well LIMIT ALL OFFSET 370) AS last ORDER BY well DESC, plate
SELECT plate, well FROM (SELECT * FROM wells ORDER BY cells, plate, well LIMIT NULL OFFSET 370) AS last ORDER BY well DESC, plate
SELECT count(DISTINCT zero), count(*), string_agg(well, '' ORDER BY zero, well), array_length(array_agg(DISTINCT zero ORDER BY zero), 1) FROM (SELECT well, round((cells - 150) / 1000::float8) AS zero FROM wells) AS own
SELECT DISTINCT ON (zero) well FROM (SELECT well, round((cells - 150) / 1000::float8) AS zero FROM wells) AS own ORDER BY zero, well
SELECT count(*) FROM (SELECT round((cells - 150) / 1000::float8) FROM wells UNION SELECT 0 EXCEPT SELECT 1) AS own
SELECT well, sum(cells) OVER (ORDER BY cells / 2::float8 RANGE BETWEEN 1 PRECEDING AND CURRENT ROW) FROM wells
