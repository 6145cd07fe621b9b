unit_tests += {
  'tls': openssl.found() ? files('certificates.c', 'handshake.c', 'network.c', 'party.c', 'stream.c')
                         : files('absent.c'),
}
