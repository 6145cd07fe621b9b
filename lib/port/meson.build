lib_sources += files('bursts.c', 'discovery.c', 'ethdev.c', 'quirks.c', 'rss.c', 'steering.c')
