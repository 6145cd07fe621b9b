executable('lookups', 'lookups.c', dependencies: test_support, build_by_default: false)
