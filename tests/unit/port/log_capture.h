/* Keeps the library's messages, so that a test can check what a user would read. */
#ifndef MR_TESTS_LOG_CAPTURE_H
#define MR_TESTS_LOG_CAPTURE_H

/* Starts afresh. */
void test_log_capture(void);

unsigned test_log_count(void);
void assert_logged(const char *text);

#endif
