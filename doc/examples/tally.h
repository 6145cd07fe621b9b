/* The tutorial's protocol: each request is a list of numbers, and each reply the total so far. */
#ifndef TALLY_H
#define TALLY_H

#include <millrace/channel.h>

extern const struct mr_handler tally;

#endif
