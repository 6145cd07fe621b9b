# The rig must not be the limit, so it is built for this CPU, and across files as one program.
rig_args = cc.get_supported_arguments('-march=native')
load_sources = ['load.c', 'load_flood.c', 'load_frames.c', 'load_tcp.c', 'load_udp.c', 'wire.c',
                'workload.c']
rig_programs = {
  'load': [load_sources, dpdk],
  'load6': [load_sources, dpdk],
  'reflect': [['reflect.c', 'wire.c'], dpdk],
  'socket_load': [['socket_load.c', 'sockets.c', 'workload.c'], []],
  'epoll_echo': [['epoll_echo.c', 'sockets.c'], []],
  'cores': [['cores.c'], threads],
}
foreach name, program : rig_programs
  executable(name, program[0], dependencies: program[1], c_args: rig_args + lto_args,
             include_directories: name == 'load6' ? 'ipv6' : 'ipv4',
             link_args: lto_link_args, build_by_default: false)
endforeach
