/* A zfits Huffman chunk, all little-endian: uint64 values, uint64 symbols, then for each symbol
 * its uint16 value, uint8 code length and code bytes, then the codes, lowest bit first. */
#include <stdlib.h>
#include <string.h>

#include "codec.h"

enum { MAX_SYMBOLS = 1 << 16, MAX_CODE_BITS = 64, MAX_LOOKUP_BITS = 11, LOOKUP_VALUES = 3 };

/* A child is 0 if absent, the index of an inner node if positive, and ~symbol if negative. */
typedef struct {
    int32_t child[2];
} node;

/* The whole codes that begin some pattern of bits; none if the first code is longer. */
typedef struct {
    uint16_t values[LOOKUP_VALUES];
    uint8_t count, bits;
} lookup;

typedef struct {
    const uint8_t *bytes;
    size_t size, bit;
} bit_stream;

static inline uint64_t load(const uint8_t *bytes, size_t count)
{
    uint64_t word = 0;
    memcpy(&word, bytes, count);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    return word;
}

/* `tree` is zeroed and has room for the n_symbols - 1 inner nodes of a complete prefix code. */
static const char *read_tree(bit_stream *in, node *tree, size_t n_symbols)
{
    size_t at = in->bit / 8, n_nodes = 1;
    for (size_t i = 0; i < n_symbols; i++) {
        if (in->size - at < 3) return "the code table is cut short";
        const int32_t leaf = ~(int32_t)load(in->bytes + at, 2);
        const size_t length = in->bytes[at + 2], code_bytes = (length + 7) / 8;
        at += 3;
        if (length < 1 || length > MAX_CODE_BITS) return "a code has an impossible length";
        if (in->size - at < code_bytes) return "the code table is cut short";
        uint64_t code = load(in->bytes + at, code_bytes);
        at += code_bytes;

        int32_t *child = &tree[0].child[code & 1];
        for (size_t depth = 1; depth < length; depth++) {
            if (*child == 0 && n_nodes < n_symbols - 1) *child = (int32_t)n_nodes++;
            if (*child <= 0) return "the code table is no Huffman code";
            code >>= 1;
            child = &tree[*child].child[code & 1];
        }
        if (*child != 0) return "the code table is no Huffman code";
        *child = leaf;
    }
    /* n leaves hang from at most n - 1 inner nodes, so no child is absent. */
    in->bit = 8 * at;
    return NULL;
}

static void fill_lookups(const node *tree, lookup *lookups, unsigned n_bits)
{
    for (unsigned pattern = 0; pattern < 1u << n_bits; pattern++) {
        lookup found = {{0}, 0, 0};
        int32_t at = 0;
        for (unsigned bit = 0; bit < n_bits && found.count < LOOKUP_VALUES; bit++) {
            at = tree[at].child[pattern >> bit & 1];
            if (at < 0) {
                found.values[found.count++] = (uint16_t)~at;
                found.bits = (uint8_t)(bit + 1);
                at = 0;
            }
        }
        lookups[pattern] = found;
    }
}

/* One symbol, bit by bit: for rare, long codes and for the stream's end. -1 past the end. */
static int32_t walk(const node *tree, bit_stream *in)
{
    int32_t at = 0;
    do {
        if (in->bit / 8 >= in->size) return -1;
        at = tree[at].child[in->bytes[in->bit / 8] >> in->bit % 8 & 1];
        in->bit++;
    } while (at >= 0);
    return ~at;
}

static const char *read_values(bit_stream in, const node *tree, int16_t *values, size_t count)
{
    enum { LOOKUPS_PER_LOAD = (64 - 7) / MAX_LOOKUP_BITS };
    lookup lookups[1 << MAX_LOOKUP_BITS];
    unsigned n_bits = MAX_LOOKUP_BITS;
    while (n_bits > 1 && count >> n_bits < 8) n_bits--; /* a short chunk repays no large table */
    fill_lookups(tree, lookups, n_bits);
    const uint64_t mask = (1u << n_bits) - 1;

    size_t done = 0;
    while (done < count) {
        /* Copying a whole lookup writes one value more than it can hold. */
        if (count - done > LOOKUPS_PER_LOAD * LOOKUP_VALUES && in.size - in.bit / 8 >= 8) {
            uint64_t window = load(in.bytes + in.bit / 8, 8) >> in.bit % 8;
            const lookup *found = lookups;
            for (int i = 0; i < LOOKUPS_PER_LOAD; i++) {
                found = &lookups[window & mask];
                const unsigned bits = found->bits, n_values = found->count;
                memcpy(values + done, found, sizeof *found);
                done += n_values;
                window >>= bits;
                in.bit += bits;
            }
            if (found->count) continue;
        }
        const int32_t symbol = walk(tree, &in);
        if (symbol < 0) return "the codes end before the values do";
        values[done++] = (int16_t)symbol;
    }
    return NULL;
}

const char *zfits_decode(const uint8_t *chunk, size_t chunk_bytes, int16_t *values, size_t count)
{
    if (chunk_bytes < 18) return "a chunk is cut short";
    if (load(chunk, 8) != count) return "a chunk has the wrong number of values";
    const uint64_t n_symbols = load(chunk + 8, 8);
    if (n_symbols < 1 || n_symbols > MAX_SYMBOLS || n_symbols > count)
        return "a chunk has an impossible number of symbols";
    if (n_symbols == 1) {
        const int16_t only = (int16_t)load(chunk + 16, 2);
        for (size_t i = 0; i < count; i++) values[i] = only;
        return NULL;
    }
    node *tree = calloc(n_symbols - 1, sizeof *tree);
    if (!tree) return "out of memory";
    bit_stream in = {chunk, chunk_bytes, 8 * 16};
    const char *fault = read_tree(&in, tree, n_symbols);
    if (!fault) fault = read_values(in, tree, values, count);
    free(tree);
    return fault;
}
