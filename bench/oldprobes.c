/*
 * oldprobes.c
 *	  Make preadv2(RWF_NOWAIT) behave as it does on other systems.
 *
 * This is for LD_PRELOAD.  With PROBES=refused, every such read fails as on a
 * file system without them.  With PROBES=old it is as before Linux 6.12, in 5.14
 * and 6.1 for instance: a miss starts no read, and a cached page that carries the
 * read-ahead mark is a miss too.  We cannot see marks, and so take the worst case:
 * one in every default window of read-ahead, that never goes away.
 */
#define _GNU_SOURCE

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define WINDOW_BYTES (128 * 1024)

/* The same on all architectures, and newer than some C libraries. */
#ifndef SYS_cachestat
#define SYS_cachestat 451
#endif

/* Are these bytes in the page cache, or on their way?  A kernel that cannot say is old. */
static int
is_present(int fd, off_t offset, size_t length)
{
	uint64_t	range[2] = {offset, length};
	uint64_t	pages[5];

	return syscall(SYS_cachestat, fd, range, pages, 0) != 0 || pages[0] * getpagesize() >= length;
}

ssize_t
preadv64v2(int fd, const struct iovec *iov, int count, off64_t offset, int flags)
{
	const char *probes = getenv("PROBES");
	size_t		length = 0;

	for (int i = 0; i < count; i++)
		length += iov[i].iov_len;

	if ((flags & RWF_NOWAIT) && probes && strcmp(probes, "refused") == 0)
		errno = EOPNOTSUPP;
	else if ((flags & RWF_NOWAIT) && probes &&
			 (offset % WINDOW_BYTES + length >= WINDOW_BYTES || !is_present(fd, offset, length)))
		errno = EAGAIN;
	else
		return syscall(SYS_preadv2, fd, iov, count, (long) offset, (long) (offset >> 32), flags);

	return -1;
}

#ifndef __USE_FILE_OFFSET64
ssize_t
preadv2(int fd, const struct iovec *iov, int count, off_t offset, int flags)
{
	return preadv64v2(fd, iov, count, offset, flags);
}
#endif
