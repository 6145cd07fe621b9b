foreach name : ['both_ends', 'tls_records', 'tls_stream']
  executable(name, name + '.c', 'ends.c', dependencies: millrace, build_by_default: false)
endforeach
