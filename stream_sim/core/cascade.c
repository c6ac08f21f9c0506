/* Primaries, and the hadronic cascade that turns a proton into sub-showers and muons. */
#include "air.h"
#include "sim.h"

#define PROTON_PATH 80.0f /* g/cm2 between interactions */
#define PION_PATH 110.0f
#define PION_DECAY_M_PER_GEV 55.9f
#define FAINT_GEV 10.0f /* slower hadrons make no light, nor do their muons */

/* As in FACT's open simulations, except that the background falls as E^-2.65, not E^-2.7:
 * the spectra of protons and helium harden towards E^-2.6 at the energies that trigger. */
typedef struct {
    float min_gev, max_gev, index, impact_m;
} spectrum;
static const spectrum GAMMAS = {200, 50e3f, 2.7f, 270}, PROTONS = {100, 200e3f, 2.65f, 400};

/* The number of particles above an energy, up to a factor. */
static float flux_above(spectrum range, float gev) { return sim_pow(gev, 1 - range.index); }

/* No primary below this energy triggers. The light pool is flat out to 130 m, and a shower
 * whose maximum lies outside the camera shows only its fringe. */
static float floor_gev(float best_gev, const sim_track *primary, float cos_zenith)
{
    const float beyond_pool = sim_norm2(primary->core_m) * cos_zenith * cos_zenith / (150 * 150);
    const sim_point maximum = sim_along(primary->direction_rad, primary->core_m, cos_zenith / 8000);
    const float beyond_camera = sim_norm2(maximum) / (0.046f * 0.046f);
    return best_gev * sim_max(1, beyond_pool) * sim_max(1, beyond_camera * beyond_camera);
}

/* Draws from the spectrum above the floor. Nearly all primaries lie below it, and a power law
 * lets us count those instead of drawing them. */
static sim_track draw_primary(sim_event *event, const sim_conditions *conditions, spectrum range,
                              float gev_per_pe, double *thrown)
{
    sim_random *random = &event->random;
    const float cos_zenith = conditions->cos_zenith;
    const float best_gev = gev_per_pe * conditions->threshold_pe /
                           (event->instrument->optical_efficiency * cos_zenith * cos_zenith);
    const float top = flux_above(range, range.max_gev);
    const float most =
        flux_above(range, sim_min(sim_max(best_gev, range.min_gev), range.max_gev / 2)) - top;
    const float stands_for = (flux_above(range, range.min_gev) - top) / most;
    for (;;) {
        sim_track primary = {.weight = 1};
        primary.core_m =
            sim_along(primary.core_m, sim_in_disc(random), range.impact_m / cos_zenith);
        primary.direction_rad =
            sim_along(conditions->source_rad, sim_in_disc(random), conditions->cone_rad);
        primary.energy_gev = sim_pow(top + most * sim_uniform(random), 1 / (1 - range.index));
        *thrown += stands_for;
        if (primary.energy_gev >
            sim_min(floor_gev(best_gev, &primary, cos_zenith), range.max_gev / 2))
            return primary;
    }
}

static void push(sim_track *tracks, int *count, sim_track track)
{
    if (*count < SIM_MAX_TRACKS) tracks[(*count)++] = track;
}

typedef struct {
    sim_event *event;
    float thinning_gev;
    sim_track pending[SIM_MAX_TRACKS]; /* hadrons, at the depth of their next interaction */
    int n_pending;
} development;

static void follow(development *cascade, sim_track particle, float born_m, bool leading)
{
    sim_event *event = cascade->event;
    sim_random *random = &event->random;
    const sim_physics *physics = &event->instrument->physics;
    const float spread_rad = physics->transverse_gev / particle.energy_gev;
    if (!leading && sim_uniform(random) < physics->neutral_share) {
        sim_deflect(&particle, random, born_m, spread_rad);
        particle.depth += SIM_RADIATION_LENGTH * 9 / 14 * sim_exponential(random);
        push(event->cascade.showers, &event->cascade.n_showers, particle);
        return;
    }
    if (particle.energy_gev < FAINT_GEV) return;
    const float depth =
        particle.depth + (leading ? PROTON_PATH : PION_PATH) * sim_exponential(random);
    const float interaction_m = sim_max(sim_distance_m(depth, event->air.cos_zenith), 500);
    const float flight_m = PION_DECAY_M_PER_GEV * particle.energy_gev * sim_exponential(random);
    if (!leading && born_m - flight_m > interaction_m) {
        push(event->cascade.decays, &event->cascade.n_decays, particle);
    } else if (interaction_m > 500) {
        sim_deflect(&particle, random, born_m, spread_rad);
        particle.depth = depth;
        push(cascade->pending, &cascade->n_pending, particle);
    }
}

/* After Hillas (1981): the leading particle keeps a uniform share, and pions break off the rest
 * one by one. Once little is left, a single pion of greater weight carries all of it. */
static void interact(development *cascade, sim_track parent)
{
    sim_random *random = &cascade->event->random;
    const float splitting = cascade->event->instrument->physics.splitting;
    const float distance_m = sim_distance_m(parent.depth, cascade->event->air.cos_zenith);
    float left_gev = parent.energy_gev;
    for (bool first = true;; first = false) {
        const bool last = left_gev * parent.weight < cascade->thinning_gev;
        const float leading_share = sim_uniform(random);
        /* Drawn in proportion to its energy, the survivor is the leading particle that often. */
        const bool leading = first && (!last || sim_uniform(random) < leading_share);
        float share = leading_share;
        if (!leading) {
            share = 1.0001f - sim_pow(sim_uniform(random), 1 / splitting);
            if (first) share *= 1 - leading_share;
        }
        sim_track child = parent;
        child.energy_gev = left_gev * share;
        if (last) child.weight /= share;
        follow(cascade, child, distance_m, leading);
        if (last) return;
        left_gev = sim_max(left_gev - child.energy_gev, 1e-3f);
    }
}

static void develop(sim_event *event, sim_track proton)
{
    development cascade;
    cascade.event = event;
    /* Large showers are rare and their images detailed, so they get more particles. */
    cascade.thinning_gev = event->instrument->physics.thinning * sqrtf(proton.energy_gev * 1e3f);
    cascade.pending[0] = proton;
    cascade.n_pending = 1;
    while (cascade.n_pending) interact(&cascade, cascade.pending[--cascade.n_pending]);
}

void sim_throw(sim_event *event, const sim_conditions *conditions, sim_truth *truth)
{
    const sim_physics *physics = &event->instrument->physics;
    sim_cascade *cascade = &event->cascade;
    sim_random *random = &event->random;
    sim_track primary;
    cascade->n_showers = cascade->n_decays = 0;
    if (truth->cause == SIM_GAMMA) {
        primary = draw_primary(event, conditions, GAMMAS, physics->gamma_floor_gev_per_pe,
                               &truth->thrown);
        primary.depth = 0.01f + SIM_RADIATION_LENGTH * 9 / 7 * sim_exponential(random);
        push(cascade->showers, &cascade->n_showers, primary);
    } else {
        primary = draw_primary(event, conditions, PROTONS, physics->proton_floor_gev_per_pe,
                               &truth->thrown);
        primary.depth = sim_min(0.01f + PROTON_PATH * sim_exponential(random), 700);
        develop(event, primary);
    }
    truth->energy_gev = primary.energy_gev;
    truth->direction_rad = primary.direction_rad;
    truth->impact_m = sqrtf(sim_norm2(primary.core_m));
    truth->first_interaction_m =
        sim_distance_m(primary.depth, conditions->cos_zenith) * conditions->cos_zenith;
}
