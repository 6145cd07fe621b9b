/* Reading and describing tables of options, whatever they mean. */
#ifndef MR_RUNTIME_OPTION_TABLE_H
#define MR_RUNTIME_OPTION_TABLE_H

#include <stdio.h>

#include <millrace/runtime.h>

/* Decimal digits alone. */
bool mr_parse_number(const char *text, uint32_t min, uint32_t max, uint32_t *number);

/* Reads argv from its second word on. tables ends with NULL. Logs the first mistake. */
int mr_options_parse(const struct mr_option *const *tables, int argc, char **argv);

/* Whether the tables are well made, as mr_options_find and mr_option_set require. Logs why not. */
int mr_options_check(const struct mr_option *const *tables);
const struct mr_option *mr_options_find(const struct mr_option *const *tables, const char *name);

/* Borrows value for good. A mistake is logged as "place value: expected ...". */
int mr_option_set(const struct mr_option *option, const char *place, const char *value);

void mr_options_describe(const struct mr_option *table, FILE *out);

#endif
