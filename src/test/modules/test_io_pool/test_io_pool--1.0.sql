/* src/test/modules/test_io_pool/test_io_pool--1.0.sql */

-- complain if script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "CREATE EXTENSION test_io_pool" to load this file. \quit

-- Make every read, or those of one file, take this long on one of this many channels.
CREATE FUNCTION set_device(latency_ms integer, channels integer, filenode oid DEFAULT 0)
RETURNS void STRICT AS 'MODULE_PATHNAME' LANGUAGE C;

-- Falsify what probes and reads of user tables, or of one file, return; see parse_result().
CREATE FUNCTION set_results(probes text DEFAULT 'true', reads text DEFAULT 'true',
                            filenode oid DEFAULT 0)
RETURNS void STRICT AS 'MODULE_PATHNAME' LANGUAGE C;

-- Hold up the workers' next few reads, until release_reads().
CREATE FUNCTION hold_reads(reads integer)
RETURNS void STRICT AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION held_reads()
RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION release_reads()
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C;

-- Make new workers wait before they join the pool, and perhaps die instead.
CREATE FUNCTION set_joining(delay_ms integer DEFAULT 0, fail boolean DEFAULT false)
RETURNS void STRICT AS 'MODULE_PATHNAME' LANGUAGE C;

-- Have an injection point give its name as a notice, and take this long.
CREATE FUNCTION set_pause(point text, delay_ms integer)
RETURNS void STRICT AS 'MODULE_PATHNAME' LANGUAGE C;

-- Advance every counter's total until it is this close to wrapping around.
CREATE FUNCTION wind_counters(short_by integer)
RETURNS void STRICT AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION pool_status(
    OUT running_workers bigint, OUT active_workers bigint, OUT target_workers bigint,
    OUT peak_workers bigint, OUT min_workers bigint, OUT max_workers bigint,
    OUT queue_depth bigint, OUT starts bigint, OUT exits bigint,
    OUT failed_launches bigint, OUT reason text)
AS 'MODULE_PATHNAME' LANGUAGE C;

-- Totals since the server started.
CREATE FUNCTION read_counts(
    OUT worker_reads bigint, OUT cached_reads bigint, OUT hinted_reads bigint,
    OUT worker_blocks bigint, OUT cached_blocks bigint, OUT hinted_blocks bigint,
    OUT probe_misses bigint, OUT probe_refusals bigint, OUT wakeups bigint)
AS 'MODULE_PATHNAME' LANGUAGE C;

-- The pid of the worker with this rank, counting from 0, if it is idle.
CREATE FUNCTION idle_worker(rank integer)
RETURNS integer STRICT AS 'MODULE_PATHNAME' LANGUAGE C;
