/* Light that is no shower's. Rates count photo-electrons, crosstalk and afterpulses included. */
#include "detector.h"

static float photons_per_ns(const sim_instrument *instrument, float sky_mhz) {
    return sky_mhz * 1e-3f / instrument->pe_per_photon;
}

/* Avalanches of one pixel, leaving out those above the quantile `below`. */
void sim_add_sky(sim_event *event, int pixel, float sky_mhz, float from_ns, float to_ns, float below) {
    sim_random *random = &event->random;
    const double gap_ns = 1 / (photons_per_ns(event->instrument, sky_mhz) * below + 1e-12);
    for (double at = from_ns; (at += gap_ns * sim_exponential(random)) < to_ns;) {
        const int cells = sim_cells_fired(event->instrument, below * sim_uniform(random));
        sim_fire(event, pixel, (float)at, cells, 1);
    }
}

/* The large avalanches, which fake image pixels. Recycled noise would hold too few different
 * ones, so it holds none, and every event gets its own. */
void sim_add_rare_sky(sim_event *event, float sky_mhz) {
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
void sim_add_stars(sim_event *event) {
    const sim_instrument *instrument = event->instrument;
    sim_random *random = &event->random;
    for (float at = 0; (at += sim_exponential(random)) < instrument->stars_per_event;) {
        const int pixel = sim_below(random, SIM_PIXELS);
        const float mhz = 40 / (0.04f + 0.96f * sim_uniform(random)) * instrument->optical_efficiency;
        sim_add_sky(event, pixel, mhz, -SIM_LEAD_NS, SIM_READOUT_NS, 1);
        event->level[pixel] += mhz * 1e-3f * instrument->area_per_pe;
    }
}
