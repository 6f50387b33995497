/*-------------------------------------------------------------------------
 *
 * worker_shortcuts.c
 *	  AIO - the setting io_worker_shortcuts
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/worker_shortcuts.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "storage/io_worker.h"
#include "utils/guc_hooks.h"
#include "utils/varlena.h"

/* GUC, and the PGAIO_SHORTCUT_* flags that it comes to */
char	   *io_worker_shortcuts;
int			io_worker_shortcut_flags;

/* Returns the flag with this name, or 0 with the reason in the GUC's error. */
static int
find_shortcut(const char *name)
{
	const struct config_enum_entry *option;
	StringInfoData names;

	for (option = io_worker_shortcut_options; option->name; option++)
	{
		if (pg_strcasecmp(name, option->name) == 0)
			return option->val;
	}

	initStringInfo(&names);
	for (option = io_worker_shortcut_options; option->name; option++)
		appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "", option->name);
	GUC_check_errdetail("Unrecognized key word: \"%s\".", name);
	GUC_check_errhint("Available values: %s.", names.data);
	pfree(names.data);

	return 0;
}

bool
check_io_worker_shortcuts(char **newval, void **extra, GucSource source)
{
	char	   *rawstring = pstrdup(*newval);
	List	   *names;
	int			flags = 0;
	bool		valid = SplitGUCList(rawstring, ',', &names);

	if (!valid)
		GUC_check_errdetail("List syntax is invalid.");

	foreach_ptr(char, name, names)
	{
		int			flag = valid ? find_shortcut(name) : 0;

		flags |= flag;
		valid = flag != 0;
	}

	pfree(rawstring);
	list_free(names);

	if (!valid || (*extra = guc_malloc(LOG, sizeof(int))) == NULL)
		return false;
	*(int *) *extra = flags;
	return true;
}

void
assign_io_worker_shortcuts(const char *newval, void *extra)
{
	io_worker_shortcut_flags = *(int *) extra;
}
