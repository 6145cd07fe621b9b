/* A loop has a pool do blocking work, and gets the result back on its own thread. No EAL. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <millrace/loop.h>
#include <millrace/pool.h>

struct lookup {
	const char *path;
	struct stat status;
};

/* On one of the pool's threads, so it may block. */
static int look_up(void *arg, void **result)
{
	struct lookup *lookup = arg;

	*result = &lookup->status;
	return stat(lookup->path, &lookup->status) < 0 ? -errno : 0;
}

/* Back on the loop. */
static void report(void *arg, int error, void *result)
{
	const struct lookup *lookup = arg;
	const struct stat *status = result;

	if (error)
		printf("%s: %s\n", lookup->path, strerror(-error));
	else
		printf("%s: %lld bytes\n", lookup->path, (long long)status->st_size);
	mr_loop_shutdown(mr_loop_current());
}

int main(int argc, char **argv)
{
	const struct mr_loop_options options = { .placement = MR_LOOP_ON_CALLER };
	struct lookup lookup = { .path = argv[argc - 1] };
	const struct mr_call call = { .fn = look_up, .arg = &lookup };
	struct mr_loop *loop = NULL;
	struct mr_pool *pool = NULL;
	int error = mr_loop_create(&loop, &options);

	if (!error)
		error = mr_pool_create(&pool, mr_pool_fixed(4));
	if (!error)
		error = mr_loop_offload(loop, mr_pool_executor(pool), call, report);
	if (!error)
		error = mr_loop_run(loop);
	mr_pool_destroy(pool);
	mr_loop_destroy(loop);
	return error ? 1 : 0;
}
