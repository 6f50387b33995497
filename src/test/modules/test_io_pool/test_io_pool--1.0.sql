/* src/test/modules/test_io_pool/test_io_pool--1.0.sql */

-- complain if script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "CREATE EXTENSION test_io_pool" to load this file. \quit

-- Make every read take this long on one of this many channels.
CREATE FUNCTION set_device(latency_ms integer, channels integer)
RETURNS void STRICT AS 'MODULE_PATHNAME' LANGUAGE C;

-- Falsify what probes and reads of user tables return; see parse_result().
CREATE FUNCTION set_results(probes text DEFAULT 'true', reads text DEFAULT 'true')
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

-- Advance every counter's total until it is this close to wrapping around.
CREATE FUNCTION wind_counters(short_by integer)
RETURNS void STRICT AS 'MODULE_PATHNAME' LANGUAGE C;
