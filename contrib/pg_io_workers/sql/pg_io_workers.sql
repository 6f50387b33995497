CREATE EXTENSION pg_io_workers;

-- one row under io_method=worker, and otherwise none
SELECT count(*) = (current_setting('io_method') = 'worker')::int AS ok
FROM pg_io_worker_pool;

SELECT * FROM pg_io_worker_pool
WHERE NOT (target_workers BETWEEN min_workers AND max_workers
           AND starts >= peak_workers
           AND peak_workers > 0);

CREATE ROLE regress_io_workers;
SET ROLE regress_io_workers;
SELECT count(*) FROM pg_io_worker_pool;
SELECT count(*) FROM pg_io_worker_pool();
RESET ROLE;

GRANT pg_read_all_stats TO regress_io_workers;
SET ROLE regress_io_workers;
SELECT count(*) <= 1 AS ok FROM pg_io_worker_pool;
RESET ROLE;

DROP ROLE regress_io_workers;
