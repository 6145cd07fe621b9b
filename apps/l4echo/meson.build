l4echo = executable('l4echo', 'l4echo.c', dependencies: millrace)
