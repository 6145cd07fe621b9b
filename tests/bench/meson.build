subdir('echo')
subdir('executors')
