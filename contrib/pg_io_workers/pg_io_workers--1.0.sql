/* contrib/pg_io_workers/pg_io_workers--1.0.sql */

-- complain if script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "CREATE EXTENSION pg_io_workers" to load this file. \quit

CREATE FUNCTION pg_io_worker_pool(
    OUT running_workers integer,
    OUT active_workers integer,
    OUT target_workers integer,
    OUT peak_workers integer,
    OUT min_workers integer,
    OUT max_workers integer,
    OUT queue_depth integer,
    OUT reason text,
    OUT starts bigint,
    OUT exits bigint,
    OUT failed_launches bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME'
LANGUAGE C STRICT PARALLEL SAFE ROWS 1;

CREATE VIEW pg_io_worker_pool AS SELECT * FROM pg_io_worker_pool();

CREATE FUNCTION pg_io_worker_stats(
    OUT worker_reads bigint,
    OUT worker_bytes numeric,
    OUT overflow_reads bigint,
    OUT overflow_bytes numeric,
    OUT sync_reads bigint,
    OUT sync_bytes numeric,
    OUT cached_reads bigint,
    OUT cached_bytes numeric,
    OUT hinted_reads bigint,
    OUT hinted_bytes numeric,
    OUT probe_misses bigint,
    OUT probe_refusals bigint,
    OUT useful_wakeups bigint,
    OUT wasted_wakeups bigint,
    OUT queue_time double precision,
    OUT service_time double precision,
    OUT cpu_wait_time double precision,
    OUT overflow_time double precision,
    OUT sync_time double precision,
    OUT hinted_time double precision,
    OUT stats_reset timestamptz)
RETURNS SETOF record
AS 'MODULE_PATHNAME'
LANGUAGE C STRICT PARALLEL SAFE ROWS 1;

CREATE VIEW pg_io_worker_stats AS SELECT * FROM pg_io_worker_stats();

CREATE FUNCTION pg_io_worker_stats_reset()
RETURNS void
AS 'MODULE_PATHNAME'
LANGUAGE C STRICT PARALLEL SAFE;

CREATE FUNCTION pg_io_worker_histogram(
    OUT time_below double precision,
    OUT queue_reads bigint,
    OUT service_reads bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME'
LANGUAGE C STRICT PARALLEL SAFE ROWS 25;

CREATE VIEW pg_io_worker_histogram AS SELECT * FROM pg_io_worker_histogram();

CREATE VIEW pg_io_worker_latency AS
SELECT min(time_below) FILTER (WHERE queue_share >= 0.5) AS queue_p50,
       min(time_below) FILTER (WHERE queue_share >= 0.99) AS queue_p99,
       min(time_below) FILTER (WHERE service_share >= 0.5) AS service_p50,
       min(time_below) FILTER (WHERE service_share >= 0.99) AS service_p99
FROM (SELECT time_below,
             sum(queue_reads) OVER so_far / nullif(sum(queue_reads) OVER (), 0) AS queue_share,
             sum(service_reads) OVER so_far / nullif(sum(service_reads) OVER (), 0) AS service_share
      FROM pg_io_worker_histogram()
      WINDOW so_far AS (ORDER BY time_below)) shares
HAVING count(*) > 0;

CREATE FUNCTION pg_io_workers(
    OUT worker_id integer,
    OUT pid integer,
    OUT state text,
    OUT reads bigint,
    OUT busy_time double precision,
    OUT backend_start timestamptz)
RETURNS SETOF record
AS 'MODULE_PATHNAME'
LANGUAGE C STRICT PARALLEL SAFE ROWS 32;

CREATE VIEW pg_io_workers AS SELECT * FROM pg_io_workers();

CREATE FUNCTION pg_io_worker_tablespaces(
    OUT spcid oid,
    OUT reads_in_flight integer,
    OUT depth_limit integer,
    OUT timed_reads bigint,
    OUT read_time double precision,
    OUT shortcuts_work boolean)
RETURNS SETOF record
AS 'MODULE_PATHNAME'
LANGUAGE C STRICT PARALLEL SAFE ROWS 4;

-- A dropped tablespace keeps its slot in the server, but not its row here.
CREATE VIEW pg_io_worker_tablespaces AS
SELECT s.spcid, t.spcname, s.reads_in_flight, s.depth_limit, s.timed_reads, s.read_time,
       s.read_time / nullif(s.timed_reads, 0) AS mean_read_time, s.shortcuts_work
FROM pg_io_worker_tablespaces() s LEFT JOIN pg_catalog.pg_tablespace t ON t.oid = s.spcid
WHERE t.oid IS NOT NULL OR s.spcid IS NULL;

CREATE FUNCTION pg_io_worker_decisions(
    OUT decision_id bigint,
    OUT decision_time timestamptz,
    OUT old_target integer,
    OUT new_target integer,
    OUT reason text,
    OUT reads_per_second double precision,
    OUT busy_workers double precision,
    OUT backlog double precision,
    OUT cpu_waiters double precision,
    OUT mean_service_time double precision,
    OUT mean_sync_time double precision)
RETURNS SETOF record
AS 'MODULE_PATHNAME'
LANGUAGE C STRICT PARALLEL SAFE ROWS 512;

CREATE VIEW pg_io_worker_decisions AS SELECT * FROM pg_io_worker_decisions();

REVOKE ALL ON FUNCTION
    pg_io_worker_pool(),
    pg_io_worker_stats(),
    pg_io_worker_histogram(),
    pg_io_workers(),
    pg_io_worker_tablespaces(),
    pg_io_worker_decisions(),
    pg_io_worker_stats_reset()
FROM PUBLIC;

GRANT EXECUTE ON FUNCTION
    pg_io_worker_pool(),
    pg_io_worker_stats(),
    pg_io_worker_histogram(),
    pg_io_workers(),
    pg_io_worker_tablespaces(),
    pg_io_worker_decisions()
TO pg_read_all_stats;

GRANT SELECT ON
    pg_io_worker_pool,
    pg_io_worker_stats,
    pg_io_worker_histogram,
    pg_io_workers,
    pg_io_worker_tablespaces,
    pg_io_worker_decisions,
    pg_io_worker_latency
TO pg_read_all_stats;
