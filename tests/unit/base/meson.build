unit_tests += {'spare_blocks': files('spare_blocks.c')}
