unit_tests += {'settings': files('settings.c') + log_capture}
