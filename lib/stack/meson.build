lib_sources += files('accept.c', 'admission.c', 'connect.c', 'flow_table.c', 'flows.c',
  'listener.c', 'mesh.c', 'net.c', 'receive.c', 'register.c', 'tcp_channel.c', 'transmit.c', 'turn.c', 'udp.c')
lib_sources += files('kernel_tap.c')
lib_sources += files('capture.c', 'inspect.c')
