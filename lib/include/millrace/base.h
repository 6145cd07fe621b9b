/*
 * What every Millrace header shares.
 *
 * Unless it says otherwise, a function that returns int gives 0 or a negative errno.
 */
#ifndef MILLRACE_BASE_H
#define MILLRACE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every header puts its declarations between these. They are what the libraries export. */
#ifdef __cplusplus
#define MR_BEGIN_DECLS \
	extern "C" { \
	_Pragma("GCC visibility push(default)")
#define MR_END_DECLS \
	_Pragma("GCC visibility pop") \
	}
#else
#define MR_BEGIN_DECLS _Pragma("GCC visibility push(default)")
#define MR_END_DECLS _Pragma("GCC visibility pop")
#endif

#define MR_NS_PER_US UINT64_C(1000)
#define MR_NS_PER_MS UINT64_C(1000000)
#define MR_NS_PER_SEC UINT64_C(1000000000)

/* The object of this type whose member is at pointer: from an embedded task to its owner. */
#define MR_CONTAINER_OF(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#endif
