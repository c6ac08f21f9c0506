/* The Cherenkov light of electromagnetic showers, layer by layer of the atmosphere. */
#include "air.h"
#include "detector.h"

#define CRITICAL_GEV 0.081f
#define LAYER_DEPTH (SIM_GROUND_DEPTH / SIM_LAYERS)

void sim_fill_air(sim_air *air, const sim_physics *physics, float cos_zenith)
{
    air->cos_zenith = cos_zenith;
    for (int k = 0; k <= SIM_LAYERS; k++) {
        const float depth = sim_max(sim_min((float)k, SIM_LAYERS - 0.3f), 0.2f) * LAYER_DEPTH;
        air->inverse_edge_m[k] = 1 / sim_distance_m(depth / cos_zenith, cos_zenith);
    }
    for (int k = 0; k < SIM_LAYERS; k++) {
        const float depth = ((float)k + 0.5f) * LAYER_DEPTH;
        const float distance_m = sim_distance_m(depth / cos_zenith, cos_zenith);
        const float transmission = sim_exp(-(SIM_GROUND_DEPTH - depth) / cos_zenith / 1800);
        air->depth[k] = depth / cos_zenith;
        air->distance_m[k] = distance_m;
        air->cone_rad[k] =
            physics->cone_scale * sqrtf(2 * sim_refractivity(distance_m * cos_zenith));
        /* In thin air fewer electrons are above the Cherenkov threshold, and they stray further. */
        air->yield[k] = physics->light_pe_per_gev * SIM_MIRROR_M2 * transmission *
                        sim_pow(depth / 300, physics->light_height_exponent) * LAYER_DEPTH /
                        (cos_zenith * SIM_RADIATION_LENGTH);
        air->lateral_m[k] = physics->lateral_m * sim_min(300 / depth, 4);
        air->refraction_m[k] = sim_refraction_m(distance_m, cos_zenith);
    }
}

/* Radiation lengths from the first interaction to the maximum. */
static float mean_maximum(const sim_physics *physics, const sim_track *shower)
{
    return sim_max(sim_log(shower->energy_gev / CRITICAL_GEV) + physics->maximum_shift, 1);
}

/* Sets 1 for the layers that appear in or near the camera and 0 for the others, and counts them. */
static inline int layers_in_view(const sim_air *restrict air, const sim_track *shower,
                                 float *restrict seen)
{
    const sim_point core_m = shower->core_m, direction_rad = shower->direction_rad;
    int count = 0;
    for (int k = 0; k < SIM_LAYERS; k++) {
        const float reach_m =
            (SIM_CAMERA_RAD + 0.004f) * air->distance_m[k] + 2 * air->lateral_m[k];
        const int in_view =
            sim_norm2(sim_along(core_m, direction_rad, air->distance_m[k])) < reach_m * reach_m;
        seen[k] = (float)in_view;
        count += in_view;
    }
    return count;
}

/* The electrons follow a gamma distribution in depth. Their light is flat in angle within the
 * Cherenkov cone and falls off outside (Lemoine-Goumard, Degrange and Tluczykont 2006); we add
 * a rim, which is the hump of the light pool. Multiplies `light` by the result. */
static inline void light_by_layer(const sim_air *restrict air, const sim_physics *physics,
                                  const sim_track *shower, float maximum, float gev,
                                  float *restrict light)
{
    const float shape = physics->profile_slope * maximum;
    const float mean_tail = physics->cone_tail, ageing = physics->cone_ageing,
                rim = physics->cone_rim;
    const float peak = gev * physics->profile_slope / sqrtf(2 * SIM_PI * shape) / SIM_PI;
    const float impact_m2 = sim_norm2(shower->core_m), start = shower->depth;
    const float per_depth = 1 / (maximum * SIM_RADIATION_LENGTH);
    for (int k = 0; k < SIM_LAYERS; k++) {
        const float since = (air->depth[k] - start) * per_depth;
        const float age = 0.5f * (since + fabsf(since)) + 1e-6f;
        const float log_age = sim_log(age), tail = 0.1f + mean_tail * sim_exp(ageing * log_age);
        const float pool_m2 =
            air->cone_rad[k] * air->distance_m[k] * air->cone_rad[k] * air->distance_m[k];
        const float spread_m2 = air->lateral_m[k] * air->lateral_m[k];
        const float angle = sqrtf((impact_m2 + spread_m2) / pool_m2); /* 1 on the cone */
        const float outside = 0.5f * (angle - 1 + fabsf(angle - 1));
        const float from_cone = (angle - 1) * 4;
        light[k] *= peak * air->yield[k] * sim_exp(shape * (log_age + 1 - age) - outside / tail) *
                    (1 + rim / (1 + from_cone * from_cone)) /
                    (pool_m2 * (1 + outside) * (1 + 2 * tail));
    }
}

/* Lets each shower fluctuate, and returns the photons expected in or near the camera. */
SIM_VECTORISED float sim_expect_light(sim_event *event)
{
    const sim_physics *physics = &event->instrument->physics;
    const sim_air *air = &event->air;
    float total = 0;
    for (int i = 0; i < event->cascade.n_showers; i++) {
        const sim_track *shower = &event->cascade.showers[i];
        const sim_point luck = sim_normals(&event->random);
        const float maximum = mean_maximum(physics, shower) + physics->maximum_scatter * luck.x;
        const float gev = shower->energy_gev * shower->weight *
                          event->instrument->optical_efficiency *
                          sim_exp(physics->light_scatter * luck.y);
        float *light = event->light[i];
        if (!layers_in_view(air, shower, light)) continue;
        light_by_layer(air, physics, shower, sim_max(maximum, 1), gev, light);
        for (int k = 0; k < SIM_LAYERS; k++) total += light[k];
    }
    return total;
}

static void emit_layer(sim_event *event, const sim_track *shower, int k, sim_point core_m,
                       float lateral_m, int photons, float weight)
{
    const sim_instrument *instrument = event->instrument;
    const sim_physics *physics = &instrument->physics;
    const float *edge = &event->air.inverse_edge_m[k];
    const float path_m = shower->delay_m + event->air.refraction_m[k];
    while (photons--) {
        uint64_t bits = sim_bits(&event->random);
        const float per_m = edge[0] + (edge[1] - edge[0]) * (float)(int32_t)(bits >> 54) * 0x1p-10f;
        /* A mixture of widths gives the narrow core and the wide halo. */
        const float width_m =
            lateral_m *
            (1 + physics->lateral_halo * (sim_quantile(instrument->exponential, &bits) - 1));
        sim_point place_m = core_m;
        place_m.x += width_m * sim_quantile(instrument->normal, &bits);
        place_m.y += width_m * sim_quantile(instrument->normal, &bits);
        /* Electrons that have strayed far are slow and late. */
        const float lag_ns = (physics->lag_ns + physics->lag_ns_per_m * width_m) *
                             sim_quantile(instrument->exponential, &bits);
        const float time_ns = (path_m + sim_norm2(place_m) * per_m / 2) * SIM_NS_PER_M + lag_ns;
        sim_detect(event, sim_along(shower->direction_rad, place_m, per_m), time_ns, weight);
    }
}

/* One Poisson process runs through all layers of all showers. */
void sim_emit_showers(sim_event *event, float expected)
{
    const sim_instrument *instrument = event->instrument;
    const sim_physics *physics = &instrument->physics;
    const sim_air *air = &event->air;
    const float weight = sim_max(1, expected / SIM_MAX_PHOTONS);
    float until_next = sim_exponential(&event->random);
    for (int i = 0; i < event->cascade.n_showers; i++) {
        const sim_track *shower = &event->cascade.showers[i];
        const float maximum_depth = mean_maximum(physics, shower) * SIM_RADIATION_LENGTH;
        /* The fewer the particles, the less they average out. */
        const float graininess =
            sim_pow(sim_max(shower->energy_gev * shower->weight, 100) / 1e3f, -0.3f);
        const float clumping = physics->layer_scatter * graininess;
        const float start_m = sim_distance_m(shower->depth, air->cos_zenith);
        const float bundle_rad = physics->bundle_rad * sqrtf(1 - 1 / sim_max(shower->weight, 1));
        const sim_point tilt = sim_normals(&event->random);
        for (int k = 0; k < SIM_LAYERS; k++) {
            if (event->light[i][k] < 1e-3f) continue;
            uint64_t bits = sim_bits(&event->random);
            const float luck = sim_quantile(instrument->normal, &bits) - clumping / 2;
            int photons = 0;
            until_next -= event->light[i][k] / weight * sim_exp(clumping * luck);
            for (; until_next < 0; photons++) {
                uint64_t gap = sim_bits(&event->random);
                until_next += sim_quantile(instrument->exponential, &gap);
            }
            if (!photons) continue;
            const float flown_m = sim_max(start_m - air->distance_m[k], 0);
            const float age = sim_max(air->depth[k] - shower->depth, 1) / maximum_depth;
            const float lateral_m = air->lateral_m[k] * sim_pow(age, physics->lateral_age_exponent);
            sim_point core_m =
                sim_along(shower->core_m, tilt, physics->axis_scatter_rad * graininess * flown_m);
            core_m.x += physics->wander_m * graininess * sim_quantile(instrument->normal, &bits);
            core_m.y += physics->wander_m * graininess * sim_quantile(instrument->normal, &bits);
            emit_layer(event, shower, k, core_m, lateral_m + bundle_rad * flown_m, photons, weight);
        }
    }
}
