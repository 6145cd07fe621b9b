/* For what may outlive the loop that it belongs to. */
#ifndef MR_EXEC_LOOP_REFERENCES_H
#define MR_EXEC_LOOP_REFERENCES_H

#include <millrace/loop.h>

/* Any thread. Keeps loop's memory, though not its thread, past mr_loop_destroy. */
void mr_loop_retain(struct mr_loop *loop);
void mr_loop_release(struct mr_loop *loop);

#endif
