tcp_script = files('app.c', 'script.c', 'segment.c')

unit_tests += {
  'tcp': tcp_script + files('backlog.c', 'closing.c', 'congestion.c', 'defence.c', 'lifetime.c',
    'main.c', 'opening.c', 'paths.c', 'pressure.c', 'receiving.c', 'recovery.c', 'sending.c',
    'wheel.c'),
}
