subdir('l4echo')
