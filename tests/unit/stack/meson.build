unit_tests += {'outgoing': files('outgoing.c')}
unit_tests += { 'stack': tcp_script + files('admission.c', 'connect.c', 'flow_table.c', 'main.c', 'relay.c', 'udp.c') }
