apps += executable('l4proxy', 'balancer.c', 'main.c', 'proxy_header.c', 'relay.c',
  dependencies: millrace, install: true)
