test('simulated_test', executable('simulated_test', 'simulated_test.c', dependencies: millrace),
     suite: 'sim')
