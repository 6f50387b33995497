/*-------------------------------------------------------------------------
 *
 * lookahead_settings.h
 *	  When and where to look ahead at all.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/backend/access/lookahead/lookahead_settings.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef LOOKAHEAD_SETTINGS_H
#define LOOKAHEAD_SETTINGS_H

#include "access/lookahead.h"

extern bool lookahead_begin_call(int kinds);
extern int64 lookahead_waited_for(Relation rel, uint64 since);
extern bool lookahead_can_read(Relation rel);
extern bool lookahead_can_compare(Oid function, Oid type);
extern bool lookahead_can_hash(Oid function, Oid declared);

#endif							/* LOOKAHEAD_SETTINGS_H */
