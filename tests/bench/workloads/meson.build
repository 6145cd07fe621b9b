measure = files('../executors/measure.c')
executable('workload', 'clients.c', 'hosts.c', 'main.c', 'messages.c', 'other_thread.c', 'servers.c',
           '../apps/ends.c', measure, dependencies: [millrace, dpdk],
           include_directories: [private_includes, include_directories('..')],
           build_by_default: false)
if openssl.found()
  executable('openssl_alone', 'openssl_alone.c', measure, dependencies: openssl,
             include_directories: [public_includes, include_directories('..')],
             build_by_default: false)
endif
