/* What is recorded of every event, kept or not. */
#ifndef FF_SUMMARY_H
#define FF_SUMMARY_H

#include <stdint.h>

#include "columns.h"
#include "estimate.h"
#include "fact_camera.h"

enum { FF_REJECTED, FF_FORWARDED, FF_INVALID };

/* Why an event was kept: a set of bits, since the sample does not depend on the selection. */
enum {
    FF_SELECTED = 1,
    FF_IN_OFF_REGION = 2,
    FF_SAMPLED = 4,
    FF_CALIBRATION_TRIGGER = 8,
    FF_UNJUDGED = 16,
};

/* What is unusual about an event: a set of bits. */
enum {
    FF_FLASH = 1,      /* light on the whole camera, as from the light pulser */
    FF_INCOMPLETE = 2, /* not all boards answered */
    FF_REPEATED = 4,   /* one of a flood of the same image */
    FF_NO_SHOWER = FF_FLASH | FF_INCOMPLETE | FF_REPEATED, /* neither gamma nor cosmic ray */
    FF_NO_POINTING = 8,  /* the forests read the usual zenith angle */
    FF_SOURCE_LOST = 16, /* there is a track, but no position for this time */
    FF_SPARE_TRACK = 32, /* the operator's track has none, so the camera's was taken */
    FF_ODD_CLOCK = 64,   /* the camera's clock has jumped, or stands still */
    FF_BESIDE_HOLE = 128, /* the image lies next to a dead chip, so the analysis leaves it out */
};

enum { FF_PIXEL_WORDS = (FF_PIXELS + 31) / 32 };

/* Of an event that the forests have not seen. */
#define FF_NO_ESTIMATE ((ff_estimate){FF_NAN, {FF_NAN, FF_NAN}, FF_NAN})

typedef struct {
    uint64_t sequence;
    int64_t time_ns;
    uint32_t number;
    uint32_t lost_before; /* events missing between the previous one and this */
    uint16_t trigger_type;
    uint8_t verdict, reasons, marks;
    int8_t region;     /* as ff_region gives it */
    float weight;      /* how many events a kept one stands for; 0 if it is not kept */
    float live_time_s; /* this event's share of the run's live time */
    float zenith_deg, azimuth_deg;
    ff_position source; /* NaN if none is known */
    ff_estimate estimate;
    float features[FF_N_FEATURES];
    float threshold, elsewhere_threshold; /* the cuts in force, for this event's mode */
    uint64_t dead_boards;
    uint16_t n_masked;
    int16_t masked_pixel; /* each of them in turn, so that n_masked rows give the whole mask */

    /* Not recorded: what one step of the verdict tells the next. */
    uint64_t ordinal;             /* how many events were admitted before */
    bool readable;                /* its samples fit the run's calibration */
    uint32_t lit[FF_PIXEL_WORDS]; /* a bit for each pixel of the image, before any mask */
} ff_summary;

/* The columns of the summaries (docs/files.md), from the ff_summary `it`. The measured features
 * follow them. A column that seldom changes costs next to nothing on the link. */
#define FF_SUMMARY_COLUMNS(X, ARRAY)                         \
    X(sequence, i64, it->sequence)                           \
    X(time_ns, i64, it->time_ns)                             \
    X(event_num, u32, it->number)                            \
    X(lost_before, u32, it->lost_before)                     \
    X(trigger_type, u16, it->trigger_type)                   \
    X(verdict, u16, it->verdict)                             \
    X(reasons, u16, it->reasons)                             \
    X(marks, u16, it->marks)                                 \
    X(threshold, f32, it->threshold)                         \
    X(elsewhere_threshold, f32, it->elsewhere_threshold)     \
    X(dead_boards, u64, it->dead_boards)                     \
    X(num_masked_pixels, u16, it->n_masked)                  \
    X(masked_pixel, i16, it->masked_pixel)                   \
    X(region, i16, it->region)                               \
    X(weight, f32, it->weight)                               \
    X(live_time_s, f32, it->live_time_s)                     \
    X(pointing_position_zd, f32, it->zenith_deg)             \
    X(pointing_position_az, f32, it->azimuth_deg)            \
    X(source_position_x, f32, it->source.x_mm)               \
    X(source_position_y, f32, it->source.y_mm)               \
    X(score, f32, it->estimate.score)                        \
    X(source_x_prediction, f32, it->estimate.source.x_mm)    \
    X(source_y_prediction, f32, it->estimate.source.y_mm)    \
    X(gamma_energy_prediction, f32, it->estimate.energy_gev)

#define FF_FEATURE_ENTRY_BYTES(name) FF_NAME_ENTRY_BYTES(name, f32)
enum {
    FF_SUMMARY_BYTES = FF_ROW_BYTES(FF_SUMMARY_COLUMNS) + 4 * FF_N_MEASURED,
    FF_SUMMARY_LAYOUT_BYTES =
        FF_LAYOUT_BYTES(FF_SUMMARY_COLUMNS) FF_MEASURED_FEATURES(FF_FEATURE_ENTRY_BYTES),
};

extern const ff_column ff_summary_columns[];

/* Whether the event has an image that is worth sending. Final after ff_decide. */
static inline bool ff_shows_shower(const ff_summary *summary)
{
    return summary->features[FF_size] > 0 && !(summary->marks & FF_NO_SHOWER);
}

void ff_pack_summary(uint8_t to[FF_SUMMARY_BYTES], const ff_summary *);

#endif
