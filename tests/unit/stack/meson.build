unit_tests += {}
unit_tests += {'outgoing': files('outgoing.c')}
