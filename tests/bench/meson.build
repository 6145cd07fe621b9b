subdir('echo')
subdir('executors')
subdir('stack')
