/* contrib/pg_io_workers/pg_io_workers--1.1--1.2.sql */

-- complain if script is sourced in psql, rather than via ALTER EXTENSION
\echo Use "ALTER EXTENSION pg_io_workers UPDATE TO '1.2'" to load this file. \quit

CREATE FUNCTION pg_io_devices(
    OUT device bigint,
    OUT tablespaces name[],
    OUT reason text,
    OUT depth_allowed double precision,
    OUT depth_used double precision,
    OUT waiting_scans double precision,
    OUT latency double precision,
    OUT baseline_latency double precision,
    OUT point_read_latency double precision)
RETURNS SETOF record
AS 'MODULE_PATHNAME'
LANGUAGE C STRICT PARALLEL SAFE ROWS 2;

CREATE VIEW pg_io_devices AS SELECT * FROM pg_io_devices();

CREATE FUNCTION pg_io_lookahead(
    OUT reads bigint,
    OUT blocks bigint,
    OUT unused_blocks bigint,
    OUT waits bigint,
    OUT wait_time double precision)
RETURNS SETOF record
AS 'MODULE_PATHNAME'
LANGUAGE C STRICT PARALLEL SAFE ROWS 1;

CREATE VIEW pg_io_lookahead AS SELECT * FROM pg_io_lookahead();

REVOKE ALL ON FUNCTION pg_io_devices(), pg_io_lookahead() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION pg_io_devices(), pg_io_lookahead() TO pg_read_all_stats;
GRANT SELECT ON pg_io_devices, pg_io_lookahead TO pg_read_all_stats;
