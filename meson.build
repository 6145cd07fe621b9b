project('millrace', 'c',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'optimization=3', 'debug=true', 'warning_level=2',
                    'wrap_mode=nodownload'])

cc = meson.get_compiler('c')
dpdk = dependency('libdpdk', version: '>=22.11', include_type: 'system')
numa = dependency('numa')
threads = dependency('threads')
libm = cc.find_library('m')
openssl = dependency('openssl', version: '>=3.0', required: get_option('tls'))

add_project_arguments(
  '-D_GNU_SOURCE', '-DALLOW_EXPERIMENTAL_API', '-DMR_VERSION="@0@"'.format(meson.project_version()),
  # Packet headers are read in place, through pointers of several types.
  '-fno-strict-aliasing',
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wundef', '-Wvla',
  '-Wno-address-of-packed-member',
  language: 'c')

subdir('lib')
meson.override_dependency('millrace', millrace)
if meson.is_subproject()
  subdir_done()
endif

# Each folder adds its program, which is installed with a man page.
apps = []
subdir('apps')
subdir('doc/reference')
subdir('packaging')
if get_option('tests').allowed()
  subdir('doc/examples')
  subdir('tests')
endif
