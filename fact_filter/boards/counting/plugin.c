/* A plugin for qemu-user 7 and 8 that counts one thread's instructions and cache misses.
 *
 * It prints a line for each stretch between two marks. The caches are least-recently-used models
 * on virtual addresses, without prefetching; they run from the first mark on, also between
 * stretches. Arguments: code=, data= and last=, each KIBxWAYS. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "marker.h"

/* Distributions do not ship qemu-plugin.h, so these are the few declarations that we need. */
struct block;
struct instruction;
enum { NO_REGISTERS = 0, LOADS_AND_STORES = 3 };
size_t qemu_plugin_tb_n_insns(const struct block *);
struct instruction *qemu_plugin_tb_get_insn(const struct block *, size_t);
uint64_t qemu_plugin_insn_vaddr(const struct instruction *);
unsigned qemu_plugin_mem_size_shift(uint32_t access);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_mem_cb(struct instruction *,
                                      void (*)(unsigned, uint32_t, uint64_t, void *), int, int,
                                      void *);
typedef uint64_t word;
typedef void on_call(uint64_t, unsigned, int64_t, word, word, word, word, word, word, word, word);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t, on_call *);

const int qemu_plugin_version = 1;

enum { LINE_BYTES = 64 };

typedef struct {
    unsigned sets, ways;
    uint64_t *lines; /* each set's, the most recently used first */
    uint64_t misses;
} cache;

static cache code, data, last;
static uint64_t instructions;
static bool started;

static bool hits(cache *c, uint64_t line)
{
    uint64_t *set = c->lines + line % c->sets * c->ways, moved = line;
    for (unsigned way = 0; way < c->ways; way++) {
        const uint64_t held = set[way];
        set[way] = moved;
        if (held == line) return true;
        moved = held;
    }
    c->misses++;
    return false;
}

static void touch(cache *first, uint64_t from, uint64_t to)
{
    for (uint64_t line = from / LINE_BYTES; line <= to / LINE_BYTES; line++)
        if (!hits(first, line)) hits(&last, line);
}

typedef struct {
    uint64_t count, first_address, last_address;
} extent;

static void on_block(unsigned cpu, void *argument)
{
    const extent *block = argument;
    instructions += block->count;
    if (started) touch(&code, block->first_address, block->last_address);
}

static void on_access(unsigned cpu, uint32_t access, uint64_t address, void *unused)
{
    if (started) touch(&data, address, address + (1u << qemu_plugin_mem_size_shift(access)) - 1);
}

static void on_translation(uint64_t id, struct block *block)
{
    extent *e = malloc(sizeof *e);
    e->count = qemu_plugin_tb_n_insns(block);
    e->first_address = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, 0));
    e->last_address = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, e->count - 1));
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, NO_REGISTERS, e);
    for (size_t i = 0; i < e->count; i++)
        qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(block, i), on_access, NO_REGISTERS,
                                         LOADS_AND_STORES, NULL);
}

static void on_system_call(uint64_t id, unsigned cpu, int64_t number, word mark, word b, word c,
                           word d, word e, word f, word g, word h)
{
    if (mark == MARK_BEGIN) {
        started = true;
        instructions = code.misses = data.misses = last.misses = 0;
    } else if (mark == MARK_END) {
        printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", instructions, code.misses,
               data.misses, last.misses);
        fflush(stdout);
    }
}

static bool configure(cache *c, const char *argument)
{
    unsigned kib;
    if (sscanf(argument, "%*[a-z]=%ux%u", &kib, &c->ways) != 2) return false;
    c->sets = kib * 1024 / LINE_BYTES / c->ways;
    return (c->lines = calloc((size_t)c->sets * c->ways, sizeof *c->lines));
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
    if (argc != 3 || !configure(&code, argv[0]) || !configure(&data, argv[1]) ||
        !configure(&last, argv[2]))
        return 1;
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_vcpu_syscall_cb(id, on_system_call);
    return 0;
}
