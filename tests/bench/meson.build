subdir('echo')
subdir('executors')
subdir('stack')
subdir('flows')
