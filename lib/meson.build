# A layer may include only the layers before it.
layers = ['base', 'exec', 'pool', 'buf', 'wire', 'ip', 'tcp', 'port', 'channel', 'handler', 'stack',
          'sim', 'runtime']

lib_sources = []
foreach layer : layers
  subdir(layer)
endforeach

# A packet crosses six layers, so programs inline across them at link time. The objects also
# hold plain code, which keeps the archive usable, and quick to link, without that.
lto_args = []
lto_link_args = []
no_lto_link_args = []
if cc.get_id() == 'gcc' and get_option('b_sanitize') == 'none' and get_option('optimization') == '3'
  lto_args = ['-flto', '-ffat-lto-objects']
  # gcc moves neighbouring fields through vector registers, and a wide load that follows a narrow
  # store stalls.
  lto_args += ['-fno-tree-slp-vectorize']
  lto_link_args = ['-flto=auto']
  no_lto_link_args = ['-fno-lto']
endif

public_includes = include_directories('include')
private_includes = include_directories('.')
lib_dependencies = [dpdk, numa, threads, libm, dependency('libpcap')]
lib_dependencies += [dependency('inih'), dependency('jansson')]
lib_dependencies += [openssl]

# Compiled once: the installed libraries are made from these objects too. The two arguments keep
# position-independent code as quick as a program's own.
millrace_lib = static_library('millrace', lib_sources,
  c_args: lto_args + ['-fno-semantic-interposition', '-ftls-model=initial-exec'],
  pic: true,
  gnu_symbol_visibility: 'hidden',
  include_directories: [public_includes, private_includes],
  dependencies: lib_dependencies)

# For programs: public headers only. Nothing is inlined into code for a lesser CPU than DPDK's.
millrace = declare_dependency(
  link_with: millrace_lib,
  compile_args: lto_args,
  link_args: lto_link_args,
  include_directories: public_includes,
  dependencies: [threads, dpdk.partial_dependency(compile_args: true)])

# For examples: the same headers, and a quick link.
millrace_quick = declare_dependency(
  link_with: millrace_lib,
  link_args: no_lto_link_args,
  include_directories: public_includes,
  dependencies: threads)

# For tests: every header, and a quick link.
millrace_internal = declare_dependency(
  link_with: millrace_lib,
  link_args: no_lto_link_args,
  include_directories: [public_includes, private_includes],
  dependencies: lib_dependencies)
