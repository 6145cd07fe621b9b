#include "tracer.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "executors/measure.h"

enum { PAGE_BYTES = 4096, LINE_BYTES = 64, MOST_RANGES = 1024, MOST_OPEN_PAGES = 16 };
enum { TRAP_FLAG = 0x100, FAULT_WAS_WRITE = 2 };

struct range {
	uintptr_t start, end;
};

/* The handlers touch nothing else, so it has pages of its own. */
static struct {
	_Alignas(PAGE_BYTES) volatile int actor;
	size_t range_count, open_count, line_count;
	struct range ranges[MOST_RANGES];
	uintptr_t open_pages[MOST_OPEN_PAGES];
	struct traced_line lines[TRACER_LINES];
} tracer;

/* A call to the C library would read the program's table of imports, and fault. */
static void protect(uintptr_t start, size_t bytes, long protection)
{
	long result = SYS_mprotect;

	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"(start), "S"(bytes), "d"(protection)
			 : "rcx", "r11", "memory");
	if (result)
		__builtin_trap();
}

static struct traced_line *line_at(uintptr_t address)
{
	size_t i = address * UINT64_C(0x9e3779b97f4a7c15) >> 48;

	while (tracer.lines[i].address && tracer.lines[i].address != address)
		i = (i + 1) % TRACER_LINES;
	if (!tracer.lines[i].address && ++tracer.line_count == TRACER_LINES)
		__builtin_trap();
	tracer.lines[i].address = address;
	return &tracer.lines[i];
}

static void record(uintptr_t address, const greg_t *registers)
{
	struct traced_line *line = line_at(address - address % LINE_BYTES);

	if (registers[REG_ERR] & FAULT_WAS_WRITE) {
		line->writers |= 1U << tracer.actor;
		line->written_at = registers[REG_RIP];
	} else {
		line->readers |= 1U << tracer.actor;
		if (!(line->writers & 1U << tracer.actor))
			line->read_at = registers[REG_RIP];
	}
}

static bool is_traced(uintptr_t address)
{
	for (size_t i = 0; i < tracer.range_count; i++)
		if (address >= tracer.ranges[i].start && address < tracer.ranges[i].end)
			return true;
	return false;
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	uintptr_t address = (uintptr_t)info->si_addr, page = address - address % PAGE_BYTES;

	(void)signal;
	if (!is_traced(address) || tracer.open_count == MOST_OPEN_PAGES)
		__builtin_trap();
	if (tracer.actor >= 0)
		record(address, registers);
	tracer.open_pages[tracer.open_count++] = page;
	protect(page, PAGE_BYTES, PROT_READ | PROT_WRITE);
	registers[REG_EFL] |= TRAP_FLAG;
}

static void on_step(int signal, siginfo_t *info, void *context)
{
	(void)signal;
	(void)info;
	while (tracer.open_count)
		protect(tracer.open_pages[--tracer.open_count], PAGE_BYTES, PROT_NONE);
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

static void add_range(struct range range, const struct range *holes, size_t hole_count)
{
	if (range.start >= range.end)
		return;
	if (!hole_count) {
		must(tracer.range_count == MOST_RANGES ? -ENOSPC : 0, "list the mappings");
		tracer.ranges[tracer.range_count++] = range;
		return;
	}

	struct range below = { range.start, range.end < holes->start ? range.end : holes->start };
	struct range above = { range.start > holes->end ? range.start : holes->end, range.end };

	add_range(below, holes + 1, hole_count - 1);
	add_range(above, holes + 1, hole_count - 1);
}

static void find_ranges(const void *exempt, size_t bytes)
{
	uintptr_t thread_page = (uintptr_t)__builtin_thread_pointer() / PAGE_BYTES * PAGE_BYTES;
	const struct range holes[] = {
		{ (uintptr_t)exempt, (uintptr_t)exempt + bytes },
		{ (uintptr_t)&tracer, (uintptr_t)(&tracer + 1) },
		/* Thread-local data lies just below the pointer, and the kernel writes above it. */
		{ thread_page - 2 * PAGE_BYTES, thread_page + 2 * PAGE_BYTES },
	};
	FILE *maps = fopen("/proc/self/maps", "re");
	char text[1024];

	must(maps ? 0 : -errno, "read the mappings");
	while (fgets(text, sizeof(text), maps)) {
		char *rest;
		struct range range = { .start = strtoul(text, &rest, 16) };

		range.end = strtoul(rest + 1, &rest, 16);
		if (strncmp(rest, " rw-", 4) == 0 && !strstr(rest, "[stack]"))
			add_range(range, holes, sizeof(holes) / sizeof(*holes));
	}
	fclose(maps);
}

static void protect_all(long protection)
{
	for (size_t i = 0; i < tracer.range_count; i++)
		protect(tracer.ranges[i].start, tracer.ranges[i].end - tracer.ranges[i].start,
			protection);
}

void tracer_start(const void *exempt, size_t bytes)
{
	memset(&tracer, 0, sizeof(tracer));
	tracer.actor = -1;
	find_ranges(exempt, bytes);
	sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO },
		  NULL);
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
		  NULL);
	protect_all(PROT_NONE);
}

void tracer_set_actor(int actor)
{
	__asm__ volatile("" ::: "memory");
	tracer.actor = actor;
	__asm__ volatile("" ::: "memory");
}

const struct traced_line *tracer_stop(void)
{
	protect_all(PROT_READ | PROT_WRITE);
	return tracer.lines;
}
