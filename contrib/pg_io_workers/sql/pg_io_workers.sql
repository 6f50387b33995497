CREATE EXTENSION pg_io_workers;

-- one row under io_method=worker, and otherwise none
SELECT count(*) = (current_setting('io_method') = 'worker')::int AS ok
FROM pg_io_worker_pool;

SELECT * FROM pg_io_worker_pool
WHERE NOT (target_workers BETWEEN min_workers AND max_workers
           AND starts >= peak_workers
           AND peak_workers > 0);

-- a reset moves stats_reset
SELECT coalesce(max(stats_reset), '-infinity') AS before FROM pg_io_worker_stats \gset
SELECT pg_io_worker_stats_reset();
SELECT * FROM pg_io_worker_stats WHERE stats_reset <= :'before';

CREATE ROLE regress_io_workers;
SET ROLE regress_io_workers;
SELECT FROM pg_io_worker_pool;
SELECT FROM pg_io_worker_stats;
SELECT FROM pg_io_worker_histogram;
SELECT FROM pg_io_workers;
SELECT FROM pg_io_worker_tablespaces;
SELECT FROM pg_io_worker_decisions;
SELECT FROM pg_io_worker_latency;
SELECT FROM pg_io_worker_hints;
SELECT FROM pg_io_worker_hints();
SELECT FROM pg_io_devices;
SELECT FROM pg_io_devices();
SELECT FROM pg_io_lookahead;
SELECT FROM pg_io_lookahead();
SELECT FROM pg_io_worker_pool();
SELECT FROM pg_io_worker_stats();
SELECT FROM pg_io_worker_histogram();
SELECT FROM pg_io_workers();
SELECT FROM pg_io_worker_tablespaces();
SELECT FROM pg_io_worker_decisions();
SELECT pg_io_worker_stats_reset();
RESET ROLE;

GRANT pg_read_all_stats TO regress_io_workers;
SET ROLE regress_io_workers;
SELECT count(*) FROM pg_io_worker_pool \gset
SELECT count(*) FROM pg_io_worker_stats \gset
SELECT count(*) FROM pg_io_worker_histogram \gset
SELECT count(*) FROM pg_io_workers \gset
SELECT count(*) FROM pg_io_worker_tablespaces \gset
SELECT count(*) FROM pg_io_worker_decisions \gset
SELECT count(*) FROM pg_io_worker_latency \gset
SELECT count(*) FROM pg_io_worker_hints \gset
SELECT count(*) FROM pg_io_devices \gset
SELECT count(*) FROM pg_io_lookahead \gset
SELECT pg_io_worker_stats_reset();
RESET ROLE;

DROP ROLE regress_io_workers;
