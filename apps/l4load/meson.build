apps += executable('l4load', 'flow.c', 'main.c', 'plan.c', 'report.c', 'run.c', 'tally.c',
  'tcp_flow.c', 'udp_flow.c', 'worker.c', dependencies: millrace, install: true)
