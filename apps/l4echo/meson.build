apps += executable('l4echo', 'l4echo.c', dependencies: millrace, install: true)
