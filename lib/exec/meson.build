lib_sources += files(
  'completion.c', 'future.c', 'future_listeners.c', 'group.c', 'invoke.c', 'job.c', 'launcher.c',
  'load.c', 'loop.c', 'loop_shutdown.c', 'loop_sleep.c', 'loop_submit.c', 'loop_timers.c',
  'loop_turn.c', 'offload.c', 'task_queue.c', 'wait.c', 'wait_set.c')
