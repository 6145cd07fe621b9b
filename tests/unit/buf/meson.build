unit_tests += { 'store': files('store.c') }
