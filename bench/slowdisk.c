/*
 * slowdisk.c
 *	  Serve an image file through FUSE as slowly as a given device would.
 *
 * Usage: slowdisk IMAGE MOUNTPOINT
 *
 * MOUNTPOINT is a regular file, which then shows IMAGE's contents, for a loop
 * device to be put on.  Each read or write takes its turn on the first free
 * channel, and is answered when its service time is over.  A line on standard
 * input, "MICROSECONDS CHANNELS MEGABYTES", changes the device, and is
 * acknowledged with a line on standard output.  The last is what all channels
 * together can carry in a second, or 0.  It starts with no delay, and exits on
 * unmounting.
 *
 * A single thread answers from a timer, and channels are booked ahead, so the
 * device's capacity does not depend on how promptly this process gets a CPU.
 */
#define _GNU_SOURCE
#define FUSE_USE_VERSION 31

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse_lowlevel.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAX_CHANNELS 1024
#define MAX_PENDING 4096
#define NS_PER_S 1000000000

struct request
{
	fuse_req_t	req;
	int64_t		due_ns;
	const char *data;			/* NULL for a write */
	size_t		size;
};

static int	image_fd;
static struct stat image_stat;
static const char *image;

static int64_t service_ns;
static int	channels = 1;
static int64_t free_at_ns[MAX_CHANNELS];
static double ns_per_byte;
static int64_t link_free_at_ns;

/* A ring.  With one service time for all, it is in order of due_ns. */
static struct request pending[MAX_PENDING];
static unsigned head;
static unsigned tail;

static int64_t
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t) now.tv_sec * NS_PER_S + now.tv_nsec;
}

static void
answer_oldest(void)
{
	struct request *request = &pending[tail++ % MAX_PENDING];

	if (request->data)
		fuse_reply_buf(request->req, request->data, request->size);
	else
		fuse_reply_write(request->req, request->size);
}

static void
answer_later(fuse_req_t req, const char *data, size_t size)
{
	/* The channel booked longest ago is the first to be free. */
	int64_t    *channel = &free_at_ns[head % channels];
	int64_t		now = now_ns();
	struct request request = {req, (*channel > now ? *channel : now) + service_ns, data, size};

	if (head - tail == MAX_PENDING)
		answer_oldest();
	link_free_at_ns = (link_free_at_ns > now ? link_free_at_ns : now) + size * ns_per_byte;
	if (request.due_ns < link_free_at_ns)
		request.due_ns = link_free_at_ns;
	*channel = request.due_ns;
	pending[head++ % MAX_PENDING] = request;
}

static void
on_init(void *userdata, struct fuse_conn_info *conn)
{
	(void) userdata;

	/* The default of 12 would limit the depth of the device. */
	conn->max_background = conn->congestion_threshold = MAX_PENDING;
}

static void
on_getattr(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *file)
{
	(void) ino, (void) file;
	fuse_reply_attr(req, &image_stat, 1e6);
}

static void
on_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *file)
{
	(void) ino;
	file->direct_io = 1;
	fuse_reply_open(req, file);
}

static void
on_read(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset, struct fuse_file_info *file)
{
	size_t		left = offset < image_stat.st_size ? image_stat.st_size - offset : 0;

	(void) ino, (void) file;
	answer_later(req, image + offset, size < left ? size : left);
}

static void
on_write(fuse_req_t req, fuse_ino_t ino, const char *data, size_t size, off_t offset,
		 struct fuse_file_info *file)
{
	ssize_t		written = pwrite(image_fd, data, size, offset);

	(void) ino, (void) file;
	if (written < 0)
		fuse_reply_err(req, errno);
	else
		answer_later(req, NULL, written);
}

/* Returns 0 at the end of the input. */
static int
read_command(void)
{
	char		line[80];
	long		microseconds;
	int			count;
	int			megabytes;

	if (!fgets(line, sizeof(line), stdin))
		return 0;

	if (sscanf(line, "%ld %d %d", &microseconds, &count, &megabytes) == 3 &&
		microseconds >= 0 && megabytes >= 0 && count >= 1 && count <= MAX_CHANNELS)
	{
		service_ns = microseconds * 1000;
		channels = count;
		ns_per_byte = megabytes > 0 ? 1000.0 / megabytes : 0;
		puts("ok");
	}
	else
		printf("expected a service time, from 1 to %d channels, and a rate\n", MAX_CHANNELS);
	fflush(stdout);
	return 1;
}

static void
serve(struct fuse_session *session)
{
	struct fuse_buf buffer = {0};
	struct pollfd fds[] = {{fuse_session_fd(session), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};

	while (!fuse_session_exited(session))
	{
		struct timespec timeout;
		int64_t		wait_ns = 0;

		while (tail != head && (wait_ns = pending[tail % MAX_PENDING].due_ns - now_ns()) <= 0)
			answer_oldest();

		timeout.tv_sec = wait_ns / NS_PER_S;
		timeout.tv_nsec = wait_ns % NS_PER_S;
		if (ppoll(fds, 2, tail != head ? &timeout : NULL, NULL) <= 0)
			continue;

		if (fds[0].revents && fuse_session_receive_buf(session, &buffer) > 0)
			fuse_session_process_buf(session, &buffer);

		/* With our parent gone, keep serving, so that unmounting can finish. */
		if (fds[1].revents && !read_command())
		{
			fds[1].fd = -1;
			service_ns = 0;
			ns_per_byte = 0;
		}
	}
}

int
main(int argc, char **argv)
{
	static const struct fuse_lowlevel_ops operations = {
		.init = on_init,
		.getattr = on_getattr,
		.open = on_open,
		.read = on_read,
		.write = on_write,
	};
	struct fuse_args args = FUSE_ARGS_INIT(1, argv);
	struct fuse_session *session;

	if (argc != 3)
		errx(2, "usage: slowdisk IMAGE MOUNTPOINT");

	image_fd = open(argv[1], O_RDWR);
	if (image_fd < 0 || fstat(image_fd, &image_stat) != 0)
		err(1, "%s", argv[1]);
	image = mmap(NULL, image_stat.st_size, PROT_READ, MAP_SHARED, image_fd, 0);
	if (image == MAP_FAILED)
		err(1, "could not map %s", argv[1]);

	signal(SIGPIPE, SIG_IGN);
	prctl(PR_SET_TIMERSLACK, 1);

	session = fuse_session_new(&args, &operations, sizeof(operations), NULL);
	if (!session || fuse_session_mount(session, argv[2]) != 0)
		errx(1, "could not mount %s", argv[2]);

	serve(session);
	return 0;
}
