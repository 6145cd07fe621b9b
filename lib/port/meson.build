lib_sources += files('bond.c', 'bursts.c', 'discovery.c', 'ethdev.c', 'health.c', 'interrupts.c',
                     'offloads.c', 'quirks.c', 'rss.c', 'steering.c')
