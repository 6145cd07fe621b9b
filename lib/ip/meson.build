lib_sources += files(
  'addresses.c', 'arp.c', 'claims.c', 'discovery.c', 'errors.c', 'groups.c', 'icmp.c', 'input.c',
  'ip.c', 'live.c', 'membership.c', 'neighbours.c', 'notes.c', 'output.c', 'path_mtu.c', 'reassembly.c',
  'routes.c', 'waiting.c')
