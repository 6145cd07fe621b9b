/* Reading and describing tables of options, whatever they mean. */
#ifndef MR_RUNTIME_OPTION_TABLE_H
#define MR_RUNTIME_OPTION_TABLE_H

#include <stdio.h>

#include <millrace/runtime.h>

/* Decimal digits alone. */
bool mr_parse_number(const char *text, uint32_t min, uint32_t max, uint32_t *number);

/* Reads argv from its second word on. tables ends with NULL. Logs the first mistake. */
int mr_options_parse(const struct mr_option *const *tables, int argc, char **argv);

void mr_options_describe(const struct mr_option *table, FILE *out);

#endif
