/*
 * hostprobe.c
 *	  Find out, by trying, what this machine offers for reading a file.
 *
 * Usage: hostprobe FILE
 *
 * FILE is created, on the file system of interest.  Prints NAME=VALUE lines.
 */
#define _GNU_SOURCE

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define BLOCK_SIZE_BYTES 8192
#define READ_SIZE (16 * BLOCK_SIZE_BYTES)
#define FILE_SIZE (128 * 1024 * 1024)
#define SECONDS 0.5

static char buffer[READ_SIZE] __attribute__((aligned(4096)));

static double
now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

/* The result is that of reading a block: its length, or minus an errno. */
static void
report(const char *name, ssize_t result)
{
	if (result == BLOCK_SIZE_BYTES)
		printf("%s=works\n", name);
	else
		printf("%s=fails: %s\n", name, result < 0 ? strerror(-result) : "short read");
}

static ssize_t
read_with_io_uring(int fd)
{
	struct io_uring ring;
	struct io_uring_cqe *completion;
	int			result = io_uring_queue_init(1, &ring, 0);

	if (result < 0)
		return result;
	io_uring_prep_read(io_uring_get_sqe(&ring), fd, buffer, BLOCK_SIZE_BYTES, 0);
	if ((result = io_uring_submit(&ring)) >= 0 &&
		(result = io_uring_wait_cqe(&ring, &completion)) >= 0)
		result = completion->res;
	io_uring_queue_exit(&ring);
	return result;
}

static ssize_t
read_with_flags(int fd, int flags)
{
	struct iovec iov = {buffer, BLOCK_SIZE_BYTES};
	ssize_t		result = fd < 0 ? -1 : preadv2(fd, &iov, 1, 0, flags);

	return result < 0 ? -errno : result;
}

static double
copied_bytes_per_second(int fd)
{
	double		start = now();
	off_t		copied = 0;

	for (; now() - start < SECONDS; copied += READ_SIZE)
	{
		if (pread(fd, buffer, READ_SIZE, copied % FILE_SIZE) != READ_SIZE)
			err(1, "could not read");
	}
	return copied / (now() - start);
}

static double
signal_round_trips_per_second(void)
{
	pid_t		parent = getpid();
	pid_t		child;
	sigset_t	signals;
	double		start;
	long		trips = 0;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	if ((child = fork()) < 0)
		err(1, "could not fork");
	if (child == 0)
	{
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		while (getppid() == parent && sigwaitinfo(&signals, NULL) > 0)
			kill(parent, SIGUSR1);
		_exit(0);
	}

	for (start = now(); now() - start < SECONDS; trips++)
	{
		kill(child, SIGUSR1);
		sigwaitinfo(&signals, NULL);
	}
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return trips / SECONDS;
}

int
main(int argc, char **argv)
{
	int			fd;

	if (argc != 2)
		errx(2, "usage: hostprobe FILE");
	if ((fd = open(argv[1], O_RDWR | O_CREAT | O_EXCL, 0600)) < 0)
		err(1, "%s", argv[1]);
	for (int written = 0; written < FILE_SIZE; written += READ_SIZE)
	{
		if (write(fd, buffer, READ_SIZE) != READ_SIZE)
			err(1, "could not write %s", argv[1]);
	}

	printf("page_cache_mb_per_second=%.0f\n", copied_bytes_per_second(fd) / 1e6);
	printf("signal_round_trips_per_second=%.0f\n", signal_round_trips_per_second());
	report("io_uring", read_with_io_uring(fd));
	report("rwf_nowait", read_with_flags(fd, RWF_NOWAIT));
	report("direct_io", read_with_flags(open(argv[1], O_RDONLY | O_DIRECT), 0));

	unlink(argv[1]);
	return 0;
}
