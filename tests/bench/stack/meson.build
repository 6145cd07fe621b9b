executable('replay', 'clients.c', 'replay.c', dependencies: [millrace, dpdk],
           include_directories: private_includes, build_by_default: false)
