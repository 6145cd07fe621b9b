/* The memory of the last few jobs that a loop freed, kept for the next that it makes. */
#ifndef MR_EXEC_SPARE_JOBS_H
#define MR_EXEC_SPARE_JOBS_H

#include <stdlib.h>

#include "base/compat.h"
#include "exec/job.h"

enum { MR_MOST_SPARE_JOBS = 64 };

/* Zero is empty. */
struct mr_spare_jobs {
	unsigned count;
	struct mr_job *jobs[MR_MOST_SPARE_JOBS];
};

/* With no spares, or none left, this is malloc. */
static inline struct mr_job *mr_spare_jobs_take(struct mr_spare_jobs *spares)
{
	struct mr_job *job;

	if (!spares || !spares->count)
		return malloc(sizeof(*job));
	job = spares->jobs[--spares->count];
	MR_UNPOISON(job, sizeof(*job));
	return job;
}

/* With no spares, or no room among them, this is free. */
static inline void mr_spare_jobs_put(struct mr_spare_jobs *spares, struct mr_job *job)
{
	if (!spares || spares->count == MR_MOST_SPARE_JOBS) {
		free(job);
		return;
	}
	MR_POISON(job, sizeof(*job));
	spares->jobs[spares->count++] = job;
}

static inline void mr_spare_jobs_free(struct mr_spare_jobs *spares)
{
	while (spares->count)
		free(mr_spare_jobs_take(spares));
}

#endif
