/* From an event's features to its score, direction and energy, and from those to a verdict. */
#ifndef FF_ESTIMATE_H
#define FF_ESTIMATE_H

#include <stdbool.h>
#include <stdint.h>

#include "feature_list.h"

/* What a forest may read besides the features. None changes when the camera is rotated or
 * mirrored, so no place in the camera is favoured, and the forests need not learn that symmetry.
 * `_tail` quantities are measured along the major axis, towards the image's longer tail. */
#define FF_INVARIANTS(X) X(skewness_tail) X(skewness_side) X(time_gradient_tail) X(width_length)

#define FF_INDEX(name) FF_##name,
enum { FF_LAST_FEATURE = FF_N_FEATURES - 1, FF_INVARIANTS(FF_INDEX) FF_N_INPUTS };
#undef FF_INDEX

/* The source lies FF_DISTANCE mm from the centroid, on the tail's side if FF_SIGN is positive.
 * FF_ENERGY is the natural logarithm of the energy in GeV. */
enum { FF_CLASSIFIER, FF_DISTANCE, FF_SIGN, FF_ENERGY, FF_N_FORESTS };

typedef struct {
    /* NULL if the model lacks this forest */
    void (*predict)(const void *context, const float *row, double *out);
    const void *context;
    uint8_t n_inputs;
    uint8_t inputs[FF_N_INPUTS]; /* the forest's columns, as FF_size and so on */
} ff_forest;

typedef struct {
    ff_forest forests[FF_N_FORESTS];
    bool logistic;          /* the classifier gives log-odds, not a probability */
    float threshold;        /* on the score, when there is no source */
    float source_threshold; /* on the score, within source_radius_mm of the source */
    float source_radius_mm; /* 0 if the model cannot cut on direction */
    float elsewhere_threshold; /* on the score, beyond that radius; above 1 for a tight cut */
} ff_model;

typedef struct {
    float x_mm, y_mm;
} ff_position;

/* Without an image the score is 0 and the rest NaN. What the model has no forest for is NaN. */
typedef struct {
    float score;
    ff_position source;
    float energy_gev;
} ff_estimate;

void ff_estimate_event(const ff_model *, const float features[FF_N_FEATURES], ff_estimate *);

/* The steps of ff_estimate_event before and after the forests, for callers that run the forests
 * on many rows at once. ff_inputs returns whether there is an image. */
bool ff_inputs(const float features[FF_N_FEATURES], float inputs[FF_N_INPUTS]);
void ff_conclude(bool logistic, const float inputs[FF_N_INPUTS],
                 const double outputs[FF_N_FORESTS], ff_estimate *);

/* Region 0 is centred on the source. The off regions 1 to 5 are its copies, turned about the
 * camera's centre in steps of 60 degrees, where the background is the same. */
enum { FF_NO_REGION = -1, FF_ON_REGION = 0, FF_OFF_REGIONS = 5 };

/* The squared distance of a reconstructed position from a region's centre. */
float ff_theta2_mm2(ff_position, ff_position source, int region);

/* False if the source is so near the camera's centre that the regions overlap; the off regions
 * then measure no background. */
bool ff_regions_apart(ff_position source, float radius_mm);

/* Whether verdicts use the direction: the model can, and `source` is neither NULL nor NaN. */
bool ff_uses_source(const ff_model *, const ff_position *source);

/* The first region in which the event passes the on-source cuts, or FF_NO_REGION. */
int ff_region(const ff_model *, const ff_estimate *, const ff_position *source);

/* The verdict: the on-source cuts if ff_uses_source, and otherwise score >= threshold. */
bool ff_selects(const ff_model *, const ff_estimate *, const ff_position *source,
                bool keep_off_regions);

#endif
