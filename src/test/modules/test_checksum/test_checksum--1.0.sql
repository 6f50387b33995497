/* src/test/modules/test_checksum/test_checksum--1.0.sql */

-- complain if script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "CREATE EXTENSION test_checksum" to load this file. \quit

-- On how many random pages does the server's checksum differ from the portable one?
CREATE FUNCTION checksum_mismatches(pages integer)
RETURNS integer STRICT AS 'MODULE_PATHNAME' LANGUAGE C;
