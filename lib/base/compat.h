/* Everything that depends on the DPDK version, the CPU family or a sanitizer. */
#ifndef MR_BASE_COMPAT_H
#define MR_BASE_COMPAT_H

#include <rte_version.h>

/* net_tap overruns a descriptor array when started with more queue pairs than this. */
#if RTE_VERSION >= RTE_VERSION_NUM(24, 11, 0, 0)
#define MR_TAP_MAX_QUEUES 16
#elif RTE_VERSION >= RTE_VERSION_NUM(24, 7, 0, 0)
#define MR_TAP_MAX_QUEUES 8
#else
#define MR_TAP_MAX_QUEUES 4
#endif

#if RTE_VERSION >= RTE_VERSION_NUM(23, 11, 0, 0)
#define MR_BOND_MEMBER_KEY "member"
#else
#define MR_BOND_MEMBER_KEY "slave"
#endif

/* Compiles a function once per vector width; the loader picks what the CPU can run. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define MR_WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define MR_WIDEST_VECTORS
#endif

/* Asks for a cache line to write to. For baseline x86, compilers ask only to read it. */
#if defined(__x86_64__)
#define MR_PREFETCH_TO_WRITE(address) __asm__("prefetchw (%0)" : : "r"(address))
#else
#define MR_PREFETCH_TO_WRITE(address) __builtin_prefetch(address, 1)
#endif

/*
 * AddressSanitizer cannot see inside our own allocators unless they tell it. Even then a block that
 * is used again at once hides a stale pointer or a leak, so under it none of malloc's are kept.
 */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define MR_HAS_ASAN
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(MR_HAS_ASAN)
#include <sanitizer/asan_interface.h>
#define MR_KEEPS_SPARE_BLOCKS 0
#define MR_POISON(start, size) __asan_poison_memory_region(start, size)
#define MR_UNPOISON(start, size) __asan_unpoison_memory_region(start, size)
#else
#define MR_KEEPS_SPARE_BLOCKS 1
#define MR_POISON(start, size) ((void)(start), (void)(size))
#define MR_UNPOISON(start, size) ((void)(start), (void)(size))
#endif

#endif
