/* Spikes of the DRS4 chip: one to four samples with a steep rise, a flat top and a steep fall. */
#include "image.h"

enum { MAX_WIDTH = 4, MAX_TOP_STEP = FF_MV(16) };

/* The width of the spike whose first sample is x[0], with `room` samples left; 0 if it is none. */
static int spike_width(const int16_t *x, int room)
{
    for (int width = 1; width <= MAX_WIDTH && width < room; width++) {
        const int fall = x[width - 1] - x[width];
        /* The rise of a pulse that is clipped on uneven cells is followed by a small fall too. */
        if (fall > FF_SPIKE_EDGE) return 2 * fall > x[0] - x[-1] ? width : 0;
        if (fall >= MAX_TOP_STEP || fall <= -MAX_TOP_STEP) break;
    }
    return 0;
}

void ff_remove_spikes(ff_trace *trace)
{
    for (int first = 1; first < FF_TRACE; first++) {
        int16_t *x = trace->at + first;
        if (x[0] - x[-1] <= FF_SPIKE_EDGE) continue;
        const int width = spike_width(x, FF_TRACE - first);
        if (width == 0) continue;
        int top = 0;
        for (int i = 0; i < width; i++) top += x[i];
        const int excess = top / width - (x[-1] + x[width]) / 2;
        for (int i = 0; i < width; i++) x[i] = (int16_t)(x[i] - excess);
    }
}
