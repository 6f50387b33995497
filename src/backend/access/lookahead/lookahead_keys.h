/*-------------------------------------------------------------------------
 *
 * lookahead_keys.h
 *	  Which parts of a B-tree a search can match.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/backend/access/lookahead/lookahead_keys.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef LOOKAHEAD_KEYS_H
#define LOOKAHEAD_KEYS_H

#include "access/itup.h"
#include "access/skey.h"
#include "utils/relcache.h"

/* What stays the same from one search to the next, and the values for one. */
typedef struct LookaheadShape LookaheadShape;
typedef struct LookaheadKeys LookaheadKeys;

extern LookaheadShape *lookahead_prepare_keys(Relation index, ScanKey keys, int nkeys);
extern LookaheadKeys *lookahead_bind_keys(LookaheadShape *shape, ScanKey keys);
extern void lookahead_free_keys(LookaheadKeys *keys);
extern bool lookahead_keys_are_contiguous(const LookaheadKeys *keys);
extern bool lookahead_may_match(LookaheadKeys *keys, IndexTuple low, IndexTuple high);

#endif							/* LOOKAHEAD_KEYS_H */
