/* Run PREDICT on each row of a file of little-endian floats: to warm the caches, then counted. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "marker.h"
#include "portable.h"

void PREDICT(const float *row, double *out);

/* Arguments: the file, its rows, its columns, and how many values a prediction has. */
int main(int argc, char **argv)
{
    if (argc != 5) return 2;
    const size_t rows = atol(argv[2]), columns = atol(argv[3]);
    float *table = malloc(rows * columns * sizeof *table);
    double *out = malloc(atol(argv[4]) * sizeof *out);
    FILE *file = fopen(argv[1], "rb");
    if (!table || !out || !file || fread(table, columns * sizeof *table, rows, file) != rows)
        return 1;
    for (size_t i = 0; i < rows * columns; i++) table[i] = ff_load_f32((uint8_t *)(table + i));
    for (int pass = 0; pass < 2; pass++) {
        MARK(MARK_BEGIN);
        for (size_t row = 0; row < rows; row++) PREDICT(table + row * columns, out);
        MARK(MARK_END);
    }
    return 0;
}
