scale_programs = {'turns': [], 'master': []}
# Its tracer steps with the x86 trap flag.
if host_machine.cpu_family() == 'x86_64'
  scale_programs += {'sharing': ['tracer.c']}
endif
foreach name, sources : scale_programs
  executable(name, name + '.c', sources, 'crowd.c', 'server.c', '../executors/measure.c',
             include_directories: [private_includes, include_directories('..')],
             dependencies: [millrace, dpdk, numa], build_by_default: false)
endforeach
