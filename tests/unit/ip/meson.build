unit_tests += {'ip': files('fragments.c', 'host.c', 'input.c', 'live.c', 'multicast.c', 'neighbours.c')}
