/* An exponential atmosphere above La Palma. Heights count from the telescope, at 2200 m. */
#ifndef SIM_AIR_H
#define SIM_AIR_H

#include "random.h"

#define SIM_GROUND_DEPTH 800.0f /* g/cm2 */
#define SIM_SCALE_HEIGHT_M 7000.0f
#define SIM_RADIATION_LENGTH 36.7f /* g/cm2 */
#define SIM_REFRACTIVITY 2.3e-4f   /* n - 1 at the ground */
#define SIM_REFRACTION_HEIGHT_M 8800.0f
#define SIM_NS_PER_M 3.33564f

static inline float sim_distance_m(float slant_depth, float cos_zenith)
{
    return SIM_SCALE_HEIGHT_M / cos_zenith * sim_log(SIM_GROUND_DEPTH / cos_zenith / slant_depth);
}

static inline float sim_slant_depth(float distance_m, float cos_zenith)
{
    return SIM_GROUND_DEPTH / cos_zenith * sim_exp(-distance_m * cos_zenith / SIM_SCALE_HEIGHT_M);
}

static inline float sim_refractivity(float height_m)
{
    return SIM_REFRACTIVITY * sim_exp(-height_m / SIM_REFRACTION_HEIGHT_M);
}

/* How far light from this distance falls behind a particle at the speed of light. */
static inline float sim_refraction_m(float distance_m, float cos_zenith)
{
    return (SIM_REFRACTIVITY - sim_refractivity(distance_m * cos_zenith)) *
           SIM_REFRACTION_HEIGHT_M / cos_zenith;
}

#endif
