/*-------------------------------------------------------------------------
 *
 * lookahead_open.h
 *	  Relations that look-ahead keeps open for itself.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/backend/access/lookahead/lookahead_open.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef LOOKAHEAD_OPEN_H
#define LOOKAHEAD_OPEN_H

#include "lookahead_engine.h"
#include "storage/lockdefs.h"

extern Relation lookahead_keep_open(Lookahead *engine, Relation rel, LOCKMODE lockmode);
extern void lookahead_close_relations(Lookahead *engine);

#endif							/* LOOKAHEAD_OPEN_H */
