/* FACT's trigger: each patch's sum, clipped by a cable, must stay over the threshold for 4 ns. */
#include "detector.h"

enum { WINDOW_NS = 64, CABLE_NS = 10, OVER_NS = 4, AFTER_NS = 16 };
#define ACCIDENT_TILT 2.6f

/* When a patch fires, in ns from the start of its histogram of charge; negative if never. */
static int firing_time(const float pe[WINDOW_NS], float threshold_pe)
{
    /* The pulse is the difference of two exponentials, so two multiplications filter it. */
    float slow = 0, fast = 0, sum[WINDOW_NS];
    for (int t = 0, over = 0; t < WINDOW_NS; t++) {
        slow = slow * 0.93716f + pe[t];
        fast = fast * 0.64070f + pe[t];
        sum[t] = 1.626f * (slow - fast);
        const float clipped = sum[t] - (t >= CABLE_NS ? 0.96f * sum[t - CABLE_NS] : 0);
        over = clipped > threshold_pe ? over + 1 : 0;
        if (over == OVER_NS) return t - OVER_NS;
    }
    return -1;
}

/* Moves the pulses so that the trigger falls on its sample of the readout. */
static void align(sim_event *event, float trigger_ns)
{
    const float jitter_ns = 2 * sim_uniform(&event->random); /* the trigger master's clock */
    const float shift_ns =
        event->instrument->physics.trigger_sample * SIM_SAMPLE_NS + jitter_ns - trigger_ns;
    for (int i = 0; i < event->n_pulses; i++) event->pulses[i].time_ns += shift_ns;
}

bool sim_trigger(sim_event *event, const sim_conditions *conditions)
{
    const float noise_pe =
        event->instrument->physics.patch_noise_pe * sqrtf(conditions->sky_mhz / 38);
    float total[SIM_PATCHES] = {0}, largest = 0;
    for (int i = 0; i < event->n_pulses; i++) {
        float *sum = &total[event->pulses[i].pixel / SIM_PATCH_PIXELS];
        largest = sim_max(largest, *sum += event->pulses[i].pe);
    }
    const float hopeless_pe = sim_max(conditions->threshold_pe - 2 * noise_pe, 1);
    if (largest < hopeless_pe) return false;

    /* Afterpulses drag the mean time of a patch's light back, so its window ends soon after. */
    float start_ns[SIM_PATCHES] = {0}, histogram[SIM_PATCHES][WINDOW_NS];
    for (int i = 0; i < event->n_pulses; i++) {
        const sim_pulse *pulse = &event->pulses[i];
        start_ns[pulse->pixel / SIM_PATCH_PIXELS] += pulse->pe * pulse->time_ns;
    }
    for (int patch = 0; patch < SIM_PATCHES; patch++) {
        if (total[patch] < hopeless_pe) continue;
        start_ns[patch] = start_ns[patch] / total[patch] - WINDOW_NS + AFTER_NS;
        memset(histogram[patch], 0, sizeof histogram[patch]);
    }
    for (int i = 0; i < event->n_pulses; i++) {
        const sim_pulse *pulse = &event->pulses[i];
        const int patch = pulse->pixel / SIM_PATCH_PIXELS;
        const float at = pulse->time_ns - start_ns[patch];
        if (total[patch] >= hopeless_pe && at >= 0 && at < WINDOW_NS)
            histogram[patch][(int)at] += pulse->pe;
    }
    float first_ns = INFINITY;
    for (int patch = 0; patch < SIM_PATCHES; patch++) {
        if (total[patch] < hopeless_pe) continue;
        const float threshold_pe =
            conditions->threshold_pe + noise_pe * sim_normals(&event->random).x;
        const int at = firing_time(histogram[patch], sim_max(threshold_pe, 1));
        if (at >= 0) first_ns = sim_min(first_ns, start_ns[patch] + (float)at);
    }
    if (first_ns == INFINITY) return false;
    align(event, first_ns);
    return true;
}

/* The sky alone fires a given patch about once in 1e9 chances, too rarely to wait for. The
 * likeliest way for it to happen is a pile-up of avalanches, in which one of n cells is more
 * frequent than usual by ACCIDENT_TILT^n. We add such a pile-up. */
void sim_add_accident(sim_event *event, const sim_conditions *conditions)
{
    const sim_instrument *instrument = event->instrument;
    sim_random *random = &event->random;
    float odds[SIM_MAX_CELLS_FIRED], all = 0, tilt = 1;
    for (int n = 0; n < SIM_MAX_CELLS_FIRED; n++, tilt *= ACCIDENT_TILT) {
        all += tilt * (instrument->cells_fired[n] - (n ? instrument->cells_fired[n - 1] : 0));
        odds[n] = all;
    }

    const int patch = sim_below(random, SIM_PATCHES);
    float histogram[WINDOW_NS] = {0};
    int fired_ns = -1;
    while (fired_ns < 0) {
        const float pick = all * sim_uniform(random);
        int cells = 1;
        while (cells < SIM_MAX_CELLS_FIRED && pick > odds[cells - 1]) cells++;
        const float time_ns = sim_max(WINDOW_NS / 4 + 2.5f * sim_normals(random).x, 0);
        sim_fire(event, patch * SIM_PATCH_PIXELS + sim_below(random, SIM_PATCH_PIXELS), time_ns,
                 cells, 1);
        histogram[(int)time_ns] += (float)cells;
        /* The usual sky, which the readout adds, does part of the work. */
        fired_ns = firing_time(histogram, 0.8f * conditions->threshold_pe);
    }
    align(event, (float)fired_ns);
}
