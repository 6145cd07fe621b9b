# The library becomes one object of plain code, in which only the public names are global. Both
# installed libraries are made from it, so they export the same names and suit any compiler.
join_args = no_lto_link_args
if get_option('library_lto')
  assert(lto_args != [], 'library_lto needs gcc, -Doptimization=3 and no sanitizer')
  join_args = lto_link_args + ['-flinker-output=nolto-rel', '-fPIC']
endif
joined = custom_target('joined',
  input: millrace_lib,
  output: 'joined.o',
  command: [cc.cmd_array(), '-r', '-nostdlib', join_args, '-Wl,--whole-archive', '@INPUT@',
            '-o', '@OUTPUT@'])
library_object = custom_target('library_object',
  input: joined,
  output: 'millrace.o',
  command: [find_program('objcopy'), '--localize-hidden', '--remove-section=.gnu.lto_*',
            '--remove-section=.gnu.debuglto_*', '@INPUT@', '@OUTPUT@'])

# A minor release may change the ABI.
version_parts = meson.project_version().split('.')
abi_version = version_parts[0] + '.' + version_parts[1]

static_library('millrace', library_object, install: true)
shared_library('millrace', library_object,
  dependencies: lib_dependencies,
  # A thread runs our code as it exits, which may be after dlclose.
  link_args: '-Wl,-z,nodelete',
  version: meson.project_version(),
  soversion: abi_version,
  install: true)
install_subdir('../lib/include/millrace', install_dir: get_option('includedir'))

# DPDK's static flags bring the rest: threads, libm and its drivers.
required_packages = []
foreach dependency : lib_dependencies
  if dependency.found() and dependency.type_name() == 'pkgconfig'
    required_packages += dependency.name()
  endif
endforeach

# With --static the archive has to come before -lmillrace, and only a second file allows that.
pkgconfig = import('pkgconfig')
pkgconfig.generate(
  name: 'millrace-shared',
  description: 'A part of millrace.pc, which is the one to use',
  libraries: ['-L${libdir}', '-Wl,--as-needed', '-lmillrace'])
pkgconfig.generate(
  name: 'millrace',
  description: 'Kernel-bypass networking on DPDK',
  requires: 'millrace-shared = ' + meson.project_version(),
  requires_private: required_packages,
  libraries_private: ['-L${libdir}', '-l:libmillrace.a'])

setup_folder = get_option('datadir') / 'millrace/drivers-config'
setup_script = files('../drivers-config/millrace-setup')
install_subdir('../drivers-config', install_dir: setup_folder, strip_directory: true,
               exclude_files: 'millrace@.service')
install_symlink('millrace-setup',
  pointing_to: get_option('prefix') / setup_folder / 'millrace-setup',
  install_dir: get_option('bindir'))
install_data('../drivers-config/millrace@.service', install_dir: 'lib/systemd/system')

man = get_option('man').require(not meson.is_cross_build(),
  error_message: 'man pages come from running the apps, which a cross build cannot do')
if find_program('help2man', required: man).found()
  man_page = find_program('man_page.py')
  programs = {'millrace-setup': setup_script}
  foreach app : apps
    programs += {app.name(): app}
  endforeach
  foreach name, program : programs
    custom_target(name + '.1',
      output: name + '.1',
      command: [man_page, meson.project_version(), program],
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man1')
  endforeach
endif
