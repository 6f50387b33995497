/* contrib/pg_io_workers/pg_io_workers--1.0--1.1.sql */

-- complain if script is sourced in psql, rather than via ALTER EXTENSION
\echo Use "ALTER EXTENSION pg_io_workers UPDATE TO '1.1'" to load this file. \quit

CREATE FUNCTION pg_io_worker_hints(
    OUT hints bigint,
    OUT hint_time double precision,
    OUT late_reads bigint,
    OUT late_time double precision,
    OUT gap_bytes numeric)
RETURNS SETOF record
AS 'MODULE_PATHNAME'
LANGUAGE C STRICT PARALLEL SAFE ROWS 1;

CREATE VIEW pg_io_worker_hints AS SELECT * FROM pg_io_worker_hints();

REVOKE ALL ON FUNCTION pg_io_worker_hints() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION pg_io_worker_hints() TO pg_read_all_stats;
GRANT SELECT ON pg_io_worker_hints TO pg_read_all_stats;
