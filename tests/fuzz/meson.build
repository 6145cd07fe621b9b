fuzz_support = static_library('fuzz_support', 'fuzz.c', tcp_script, dependencies: test_support,
                              build_by_default: false)
fuzz_targets = {
  'frames': files('frames.c'),
  'reassembly': files('reassembly.c'),
  'connection': files('connection.c', 'invariants.c'),
}

foreach name, sources : fuzz_targets
  # Other builds have no libFuzzer, and only compile them.
  if not ' '.join(get_option('c_args')).contains('-fsanitize=fuzzer')
    static_library('fuzz_' + name, sources, dependencies: test_support, build_by_default: false)
    continue
  endif
  program = executable('fuzz_' + name, sources, link_with: fuzz_support, dependencies: test_support,
                       link_args: '-fsanitize=fuzzer', build_by_default: false)
  test('fuzz_' + name, program, suite: 'fuzz', timeout: 120,
       args: ['-seed=1', '-max_total_time=5', '-max_len=2048', '-len_control=10',
              '-timeout=30',
              meson.current_build_dir() / 'corpus-' + name])
endforeach
