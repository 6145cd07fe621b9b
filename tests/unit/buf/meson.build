unit_tests += { 'store': files('store.c') }
unit_tests += {'buf': files('test_buf.c')}
