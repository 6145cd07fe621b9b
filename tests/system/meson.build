executable('link', 'link.c', 'link_model.c', build_by_default: false)
executable('stream', 'stream.c', dependencies: millrace, build_by_default: false)
