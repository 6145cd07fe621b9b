executable('framer_costs', 'framer_costs.c', '../executors/measure.c',
           include_directories: [private_includes, include_directories('..')],
           dependencies: [millrace, lib_dependencies], build_by_default: false)
