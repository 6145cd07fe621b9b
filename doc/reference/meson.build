doxygen = find_program('doxygen', required: get_option('reference'))
if not doxygen.found()
  subdir_done()
endif

doxyfile = configure_file(input: 'Doxyfile.in', output: 'Doxyfile', configuration: {
  'VERSION': meson.project_version(),
  'HEADERS': meson.project_source_root() / 'lib/include',
  'SOURCE': meson.current_source_dir(),
  'OUTPUT': meson.current_build_dir(),
})

# It is made again with the library, which includes the headers.
custom_target('reference',
  input: doxyfile,
  output: 'api',
  command: [doxygen, '@INPUT@'],
  depends: millrace_lib,
  depend_files: files('front.md', 'mark_comments.py'),
  install: true,
  install_dir: get_option('datadir') / 'doc/millrace')
