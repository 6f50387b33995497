/*-------------------------------------------------------------------------
 *
 * test_checksum.c
 *	  Compare the server's page checksum with the portable code.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/test/modules/test_checksum/test_checksum.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "fmgr.h"
#include "storage/checksum.h"

PG_MODULE_MAGIC;

/* Include the code as an outside program would, but under another name. */
static uint16 portable_checksum_page(char *page, BlockNumber blkno);

#define pg_checksum_page portable_checksum_page
#include "storage/checksum_impl.h"
#undef pg_checksum_page

PG_FUNCTION_INFO_V1(checksum_mismatches);
Datum
checksum_mismatches(PG_FUNCTION_ARGS)
{
	/* Pages need only be MAXALIGNed, which is less than a vector. */
	char	   *memory = palloc(BLCKSZ + 8 * MAXIMUM_ALIGNOF);
	pg_prng_state prng;
	int			mismatches = 0;

	pg_prng_seed(&prng, 1);

	for (int i = 0; i < PG_GETARG_INT32(0); i++)
	{
		char	   *page = memory + i % 8 * MAXIMUM_ALIGNOF;
		BlockNumber blkno = pg_prng_uint32(&prng);

		for (int word = 0; word < BLCKSZ / sizeof(uint32); word++)
			((uint32 *) page)[word] = pg_prng_uint32(&prng);
		((PageHeader) page)->pd_upper |= 1; /* not a new page */

		mismatches += pg_checksum_page(page, blkno) != portable_checksum_page(page, blkno);
	}

	PG_RETURN_INT32(mismatches);
}
