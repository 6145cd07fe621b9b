test('simulated_test', executable('simulated_test', 'simulated_test.c', dependencies: millrace),
     suite: 'sim')
foreach name : ['fork_join', 'offload']
  executable(name, name + '.c', dependencies: millrace)
endforeach
executable('blocking_work', 'blocking_work.c', dependencies: millrace)
