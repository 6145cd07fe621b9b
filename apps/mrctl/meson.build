apps += executable('mrctl', 'capture.c', 'client.c', 'conns.c', 'doctor.c', 'drain.c', 'machine.c',
                   'main.c', 'metrics.c', 'network.c', 'stats.c', 'table.c', 'top.c',
                   dependencies: dependency('jansson'), install: true)
