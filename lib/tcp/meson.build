lib_sources += files('ack.c', 'backlog.c', 'close.c', 'congestion.c', 'cookie.c', 'cubic.c',
  'emit.c', 'input.c', 'mtu.c', 'newreno.c', 'open.c', 'options.c', 'output.c', 'receive.c',
  'recovery.c', 'scoreboard.c', 'segment.c', 'time_wait.c', 'timer.c', 'wheel.c', 'write.c')
