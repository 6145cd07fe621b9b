unit_tests += {'wire': files('wire.c')}
