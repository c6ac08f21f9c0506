/* The first step of a verdict: what the event is by itself. */
#include "portable.h"
#include "track.h"
#include "verdict.h"

static bool is_known(ff_position place) { return __builtin_isfinite(place.x_mm); }

static void locate_source(const ff_filter *filter, ff_summary *summary)
{
    summary->source = ff_track_position(filter->own_track, summary->time_ns);
    if (is_known(summary->source)) return;
    summary->source = ff_track_position(filter->track, summary->time_ns);
    if (!is_known(summary->source) && (filter->track.n_rows || filter->own_track.n_rows))
        summary->marks |= FF_SOURCE_LOST;
    else if (filter->own_track.n_rows)
        summary->marks |= FF_SPARE_TRACK;
}

/* Returns NULL, or why the event's samples cannot be read with the calibration at hand. */
static const char *check_fit(const ff_filter *filter, const ff_message *message)
{
    if (!ff_belongs(message, filter->run)) return "an event's run was not announced";
    uint8_t difference = 0;
    for (int i = 0; i < FF_DIGEST_BYTES; i++)
        difference |= message->event.calibration[i] ^ filter->run->calibration[i];
    if (difference || !filter->tables) return "an event's calibration is unknown";
    if (message->body.size != FF_SAMPLE_BYTES(filter->run->n_samples))
        return "an event's samples have the wrong size";
    return NULL;
}

/* The chain looks without the mask first, which shows when a masked pixel has recovered. It looks
 * again, with the mask, only if the features came from such a pixel. */
static const char *describe(const ff_filter *filter, const ff_message *message, const ff_mask *mask,
                            ff_image *image, ff_summary *summary)
{
    const uint8_t *samples = message->body.data, *start_cells = message->event.start_cells;
    const char *problem = ff_describe(filter->chain, filter->tables, samples, start_cells, NULL,
                                      image, summary->features);
    if (problem) return problem;
    summary->dead_boards = ff_find_holes(image).boards;
    ff_pixel pixels[FF_PIXELS];
    const int count = ff_list_pixels(image, pixels);
    bool touches_mask = false;
    for (int i = 0; i < count; i++) {
        const int chid = pixels[i].chid;
        summary->lit[chid / 32] |= (uint32_t)(pixels[i].ring == FF_IN_IMAGE) << chid % 32;
        touches_mask |= mask->masked[chid];
    }
    if (!touches_mask) return NULL;
    return ff_describe(filter->chain, filter->tables, samples, start_cells, mask->masked, image,
                       summary->features);
}

const char *ff_judge(const ff_filter *filter, const ff_message *message, ff_image *image,
                     ff_summary *summary)
{
    const ff_mask *mask = ff_mask_for(&filter->memory->masks, summary->ordinal);
    summary->n_masked = mask->count;
    summary->masked_pixel = mask->count ? mask->pixels[summary->ordinal % mask->count] : -1;
    summary->estimate = FF_NO_ESTIMATE;
    locate_source(filter, summary);
    if (!ff_has_pointing(summary->zenith_deg)) summary->marks |= FF_NO_POINTING;

    const char *problem = check_fit(filter, message);
    summary->readable = !problem;
    if (!problem && message->event.missing_boards) {
        summary->marks |= FF_INCOMPLETE;
        problem = "an event is incomplete: not all boards have answered";
    }
    if (problem || (problem = describe(filter, message, mask, image, summary))) {
        summary->verdict = FF_INVALID;
        summary->live_time_s = 0;
        for (int i = 0; i < FF_N_FEATURES; i++) summary->features[i] = FF_NAN;
    } else if (summary->trigger_type & FF_LIGHT_PULSERS || ff_is_flash(summary->features)) {
        summary->marks |= FF_FLASH;
    } else if (summary->trigger_type == FF_PHYSICS_TRIGGER) {
        ff_estimate_event(filter->model, summary->features, summary->zenith_deg, &summary->estimate);
        if (ff_is_beside_hole(image, summary->features[FF_cog_x], summary->features[FF_cog_y]))
            summary->marks |= FF_BESIDE_HOLE;
    }
    return problem;
}
