/* The pulses of one event, from the simulation or from a real photon stream. */
#include "detector.h"

/* A site at which nothing triggers must not hang the simulator. */
enum { MAX_TRIES = 1000000 };

static void clear(sim_event *event)
{
    event->n_pulses = 0;
    event->photons = 0;
    memset(event->level, 0, sizeof event->level);
}

/* Most primaries end here, before they have cost a single photon. */
static void throw_shower(sim_event *event, const sim_conditions *conditions, sim_truth *truth)
{
    sim_throw(event, conditions, truth);
    const float expected = sim_expect_light(event);
    if (expected < conditions->threshold_pe) return;
    sim_emit_showers(event, expected);
    sim_emit_muons(event);
}

static bool wait_for_trigger(sim_event *event, const sim_conditions *conditions, sim_truth *truth)
{
    sim_fill_air(&event->air, &event->instrument->physics, conditions->cos_zenith);
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        event->n_pulses = 0;
        event->photons = 0;
        if (truth->cause == SIM_MUON)
            sim_throw_lone_muon(event, truth);
        else
            throw_shower(event, conditions, truth);
        if (event->n_pulses && sim_trigger(event, conditions)) return true;
    }
    return false;
}

bool sim_make_event(sim_event *event, const sim_conditions *conditions, sim_truth *truth)
{
    clear(event);
    *truth = (sim_truth){truth->cause, NAN, NAN, NAN, 0, {NAN, NAN}, 0};
    if (truth->cause == SIM_ACCIDENTAL)
        sim_add_accident(event, conditions);
    else if (truth->cause != SIM_PEDESTAL && !wait_for_trigger(event, conditions, truth))
        return false;
    truth->photons = event->photons;
    sim_add_rare_sky(event, conditions->sky_mhz);
    sim_add_stars(event);
    return true;
}

/* Photons extracted from a real event between two times. They include that window's sky,
 * crosstalk and afterpulses, so ours stay outside it. */
void sim_take_photons(sim_event *event, const int16_t *pixels, const float *times_ns, int count,
                      float sky_mhz, float from_ns, float to_ns)
{
    clear(event);
    for (int pixel = 0; pixel < SIM_PIXELS; pixel++) {
        const int before = event->n_pulses;
        sim_add_sky(event, pixel, sky_mhz * SIM_EXTRACTED_SHARE, -2 * SIM_LEAD_NS, SIM_READOUT_NS);
        for (int i = event->n_pulses - 1; i >= before; i--)
            if (event->pulses[i].time_ns >= from_ns && event->pulses[i].time_ns < to_ns)
                event->pulses[i] = event->pulses[--event->n_pulses];
        event->level[pixel] = sky_mhz * 1e-3f * event->instrument->area_per_pe;
    }
    for (int i = 0; i < count; i++) sim_push_pulse(event, pixels[i], times_ns[i], 1);
}
