-- Makes salvaged rows agree with one another. The games and the generations are in order already, and the run and the
-- config in force have their rows. The last event is that of this repair.

UPDATE run SET imported = min(imported, games);
UPDATE configs SET positions = min(positions, (SELECT positions FROM run));

-- A generation whose row is lost keeps its number, as one whose model is lost. Games and champions may name a few
-- beyond the last row, but a far higher number is itself damage.
CREATE TEMP TABLE bounds AS SELECT coalesce(max(number), 0) AS newest FROM generations;
UPDATE bounds SET newest = max(newest, coalesce((
    SELECT max(generation) FROM (SELECT generation FROM games UNION ALL SELECT generation FROM promotions)
    WHERE generation <= newest + (SELECT count FROM model_files)
), 0));
INSERT OR IGNORE INTO generations
SELECT 0, hex(zeroblob(32)), NULL, 0, min(revision), 0, 0, 0, 0, '{}', 0, 0, 0.0 FROM configs;
WITH RECURSIVE numbers (missing) AS (SELECT 0 UNION ALL SELECT missing + 1 FROM numbers, bounds WHERE missing < newest)
INSERT INTO generations
SELECT missing, hex(zeroblob(32)), NULL, epoch, config, step, samples, games, positions, '{}', created_ms, 0, seconds
FROM numbers JOIN generations ON number = (SELECT max(number) FROM generations WHERE number <= missing)
WHERE number != missing;
UPDATE generations SET positions = min(positions, (SELECT positions FROM run));
UPDATE games SET generation = (SELECT newest FROM bounds) WHERE generation > (SELECT newest FROM bounds);

UPDATE generations SET config = (SELECT max(revision) FROM configs) WHERE config NOT IN (SELECT revision FROM configs);
UPDATE workers SET config = (SELECT max(revision) FROM configs) WHERE config NOT IN (SELECT revision FROM configs);

-- A match needs both players, and a verdict that agrees with its evidence.
DELETE FROM matches
WHERE max(candidate, champion) > (SELECT newest FROM bounds) OR verdict IS NOT result ->> '$.verdict';
DELETE FROM rounds WHERE generation > (SELECT newest FROM bounds) OR generation IS NOT json ->> '$.generation';

-- Wins that come after the last promotion that is left still made their champions.
DELETE FROM promotions WHERE generation > (SELECT newest FROM bounds);
UPDATE promotions SET match_id = NULL WHERE match_id NOT IN (SELECT id FROM matches);
INSERT INTO promotions (generation, created_ms) SELECT 0, 0 WHERE NOT EXISTS (SELECT * FROM promotions);
INSERT INTO promotions (generation, match_id, created_ms)
SELECT candidate, id, coalesce(finished_ms, created_ms) FROM matches
WHERE verdict IN ('stronger', 'ahead', 'close') AND id > (SELECT coalesce(max(match_id), 0) FROM promotions)
  AND finished_ms > (SELECT created_ms FROM promotions ORDER BY id DESC LIMIT 1)
ORDER BY id;
DELETE FROM matches
WHERE verdict IN ('stronger', 'ahead', 'close') AND id NOT IN (SELECT match_id FROM promotions WHERE match_id IS NOT NULL);

-- Only champions are rated, so a later round shows a promotion whose match is lost too.
INSERT INTO promotions (generation, created_ms)
SELECT generation, min(created_ms) FROM rounds WHERE generation NOT IN (SELECT generation FROM promotions)
GROUP BY generation HAVING generation > (SELECT max(generation) FROM promotions)
   AND min(created_ms) > (SELECT max(created_ms) FROM promotions)
ORDER BY generation;

-- A promotion whose reason is lost stands on this repair's word.
UPDATE promotions SET event = (SELECT max(id) FROM events) WHERE event NOT IN (SELECT id FROM events) OR id IN (
    SELECT p.id FROM (SELECT *, lag(generation) OVER (ORDER BY id) AS before FROM promotions) p
    LEFT JOIN matches m ON m.id = p.match_id AND m.verdict IN ('stronger', 'ahead', 'close')
    WHERE p.before IS NOT NULL AND p.event IS NULL AND (m.candidate IS NOT p.generation OR m.champion IS NOT p.before)
);
UPDATE generations SET pruned_ms = 0 WHERE pruned_ms > 0 AND number IN (SELECT generation FROM promotions);

-- Epochs never fall.
INSERT OR IGNORE INTO leases VALUES ('training', 0, 1), ('gate', 0, 1);
UPDATE leases SET epoch = max(epoch, (SELECT max(epoch) FROM generations)) WHERE job = 'training';
UPDATE leases SET epoch = max(epoch, (SELECT coalesce(max(epoch), 0) FROM matches)) WHERE job = 'gate';
DELETE FROM leases WHERE epoch = 0;

INSERT OR IGNORE INTO workers
SELECT id, 'selfplay', 'unknown', 'unknown', NULL, NULL, (SELECT max(revision) FROM configs), 0
FROM (SELECT worker AS id FROM games WHERE worker IS NOT NULL UNION SELECT worker FROM rounds UNION SELECT holder FROM leases);

-- Readings are numbered without a gap.
CREATE TEMP TABLE salvaged_readings AS SELECT * FROM readings;
DELETE FROM readings;
INSERT INTO readings SELECT NULL, figures, step, seconds, created_ms FROM salvaged_readings ORDER BY id;
