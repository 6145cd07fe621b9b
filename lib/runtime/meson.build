lib_sources += files('config_file.c', 'control.c', 'control_capture.c', 'control_conns.c',
                     'control_network.c', 'control_stats.c')
lib_sources += files('eal.c', 'host.c', 'option_table.c', 'report.c', 'runtime.c', 'server.c',
                     'settings.c', 'signals.c')
lib_sources += files('idle.c', 'port_watch.c')
