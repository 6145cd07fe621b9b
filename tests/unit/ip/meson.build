unit_tests += {'ip': files('fragments.c', 'host.c', 'input.c', 'multicast.c', 'neighbours.c')}
