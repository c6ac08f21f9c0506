/* Light that is no shower's. */
#include "detector.h"

static float photons_per_ns(const sim_instrument *instrument, float sky_mhz)
{
    return sky_mhz * 1e-3f / SIM_EXTRACTED_SHARE / instrument->pe_per_photon;
}

void sim_add_sky(sim_event *event, int pixel, float sky_mhz, float from_ns, float to_ns)
{
    sim_random *random = &event->random;
    const float gap_ns = 1 / (photons_per_ns(event->instrument, sky_mhz) + 1e-12f);
    for (float at = from_ns; (at += gap_ns * sim_exponential(random)) < to_ns;)
        sim_fire(event, pixel, at, sim_cells_fired(event->instrument, sim_uniform(random)), 1);
}

/* Adds the common avalanches to a long trace for sim_noise. It is used over and over, so it gets
 * exactly the expected number of each size. */
void sim_make_sky_trace(sim_event *event, float sky_mhz, float *trace, int length)
{
    const sim_instrument *instrument = event->instrument;
    const float span_ns = (float)length * SIM_SAMPLE_NS + 10 * SIM_LEAD_NS;
    const int count =
        (int)(photons_per_ns(instrument, sky_mhz) * instrument->rare_quantile * span_ns);
    for (int i = 0; i < count; i++) {
        const float quantile = instrument->rare_quantile * ((float)i + 0.5f) / (float)count;
        const float time_ns = span_ns * sim_uniform(&event->random) - 10 * SIM_LEAD_NS;
        event->n_pulses = 0;
        sim_fire(event, 0, time_ns, sim_cells_fired(instrument, quantile), 1);
        for (const sim_pulse *pulse = event->pulses; pulse < event->pulses + event->n_pulses;
             pulse++)
            sim_add_pulse(instrument, trace, length, pulse->time_ns / SIM_SAMPLE_NS, pulse->pe);
    }
}

/* The large avalanches, which fake image pixels. Recycled noise would hold too few different
 * ones, so it holds none, and every event gets its own. */
void sim_add_rare_sky(sim_event *event, float sky_mhz)
{
    const sim_instrument *instrument = event->instrument;
    sim_random *random = &event->random;
    const float share = 1 - instrument->rare_quantile, rate = photons_per_ns(instrument, sky_mhz);
    const float gap_ns = 1 / (rate * share * SIM_PIXELS + 1e-12f);
    for (float at = -SIM_LEAD_NS; (at += gap_ns * sim_exponential(random)) < SIM_READOUT_NS;) {
        const int pixel = sim_below(random, SIM_PIXELS);
        const int cells = sim_cells_fired(instrument, 1 - share * sim_uniform(random));
        sim_fire(event, pixel, at, cells, 1);
    }
    for (int pixel = 0; pixel < SIM_PIXELS; pixel++)
        event->level[pixel] += rate * instrument->rare_pe * instrument->area_per_pe;
}

/* Each event sees another field, so that a forest cannot learn where the stars are. Their
 * number goes as 1 / brightness, from 40 MHz (about magnitude 7.5) to 1 GHz (magnitude 4). */
void sim_add_stars(sim_event *event)
{
    const sim_instrument *instrument = event->instrument;
    sim_random *random = &event->random;
    for (float at = 0; (at += sim_exponential(random)) < instrument->stars_per_event;) {
        const int pixel = sim_below(random, SIM_PIXELS);
        const float mhz =
            40 / (0.04f + 0.96f * sim_uniform(random)) * instrument->optical_efficiency;
        sim_add_sky(event, pixel, mhz, -SIM_LEAD_NS, SIM_READOUT_NS);
        event->level[pixel] += mhz * 1e-3f / SIM_EXTRACTED_SHARE * instrument->area_per_pe;
    }
}
