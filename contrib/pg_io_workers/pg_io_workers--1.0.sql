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

REVOKE ALL ON FUNCTION pg_io_worker_pool() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION pg_io_worker_pool() TO pg_read_all_stats;
GRANT SELECT ON pg_io_worker_pool TO pg_read_all_stats;
