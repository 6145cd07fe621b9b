subdir('l4echo')
subdir('l4proxy')
subdir('l4load')
subdir('mrctl')
