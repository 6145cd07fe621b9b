lib_sources += files('environment.c', 'host.c', 'link.c', 'nic.c', 'packet.c', 'pool.c', 'sim.c',
                     'trace.c')
