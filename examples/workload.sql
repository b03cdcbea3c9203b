-- Fills, indexes, joins and groups a table.
CREATE TABLE items(id INTEGER PRIMARY KEY, kind INTEGER, name TEXT);
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 300000)
INSERT INTO items SELECT n, n % 1000, printf('%x', n * 2654435761 % 4294967296) FROM numbers;
CREATE INDEX items_by_name ON items(name);
SELECT count(*) FROM items AS a JOIN items AS b ON a.name = b.name WHERE a.kind < 900;
SELECT kind, count(DISTINCT substr(name, 1, 3)) FROM items GROUP BY kind ORDER BY 2 LIMIT 3;
