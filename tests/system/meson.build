executable('link', 'link.c', 'link_model.c', build_by_default: false)
executable('stream', 'stream.c', dependencies: millrace, build_by_default: false)
executable('l4echo_on_mock', '../../apps/l4echo/l4echo.c', 'mock_models.c', mock_nic,
           dependencies: test_support, build_by_default: false)
executable('dawdler', 'dawdler.c', dependencies: millrace_internal, build_by_default: false)
