channel_rig = files('rig.c')
unit_tests += {
  'channel': channel_rig + files('blocks.c', 'groups.c', 'handles.c', 'main.c', 'network.c', 'pipeline.c', 'threads.c'),
}

test('allocation',
  executable('test_allocation', channel_rig + files('allocation.c'),
    link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc',
    dependencies: test_support, build_by_default: false),
  suite: 'unit')
