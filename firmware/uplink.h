/* What filter and receiver tell each other (docs/wire.md). delivery/ sends it, in pieces. */
#ifndef FF_UPLINK_H
#define FF_UPLINK_H

#include "ledger.h"
#include "verdict.h"

/* The label: the `run`, and how the `filter` treats it. The receiver writes every field into its
 * files as an attribute. The names and types of the summaries' columns follow. */
#define FF_LABEL_FIELDS(X, ARRAY)                                                     \
    X(stream, u64, run->stream)                                                       \
    X(run_index, u32, run->index)                                                     \
    X(night, u32, run->night)                                                         \
    X(run_id, u32, run->run_id)                                                       \
    X(n_samples, u16, run->n_samples)                                                 \
    X(simulated, flag, run->simulated)                                                \
    ARRAY(calibration, digest, FF_DIGEST_BYTES, run->calibration)                     \
    ARRAY(source_name, text, FF_NAME_BYTES, run->source_name)                         \
    ARRAY(model, digest, FF_DIGEST_BYTES, model_digest)                               \
    X(uses_source, flag, ff_in_source_mode(filter))                                   \
    X(threshold, f32, filter->model->cuts.threshold)                                  \
    X(source_threshold, f32, filter->model->cuts.source_threshold)                    \
    X(region_threshold, f32, filter->model->region_threshold)                         \
    X(source_radius_mm, f32, filter->model->source_radius_mm)                         \
    X(keep_off_regions, flag, filter->policy.keep_off_regions)                        \
    X(sample_prescale, u32, filter->policy.sample_prescale)                           \
    X(calibration_prescale, u32, filter->policy.calibration_prescale)                 \
    X(unjudged_prescale, u32, filter->policy.unjudged_prescale)                       \
    X(core_pe, f32, filter->chain->cleaning.core_pe)                                  \
    X(boundary_pe, f32, filter->chain->cleaning.boundary_pe)                          \
    X(time_limit_samples, f32, filter->chain->cleaning.time_limit_samples)            \
    X(dark_noise_pe, f32, filter->chain->cleaning.dark_noise_pe)                      \
    X(min_pixels, u32, filter->chain->cleaning.min_pixels)

enum {
    FF_UPLINK_VERSION = 2,
    FF_ENVELOPE_BYTES = 32,
    FF_LABEL_BYTES = FF_LAYOUT_BYTES(FF_LABEL_FIELDS) + FF_ROW_BYTES(FF_LABEL_FIELDS) +
                     FF_SUMMARY_LAYOUT_BYTES,
    FF_COUNTS_BYTES = 96,
    FF_FLAGS_AT = sizeof(ff_counts) + 16, /* in the counts */
    FF_PART_BYTES = 1 << 20,
};

typedef enum {
    FF_ITEM_EVENT = 1, /* payload: summary, start cells, samples */
    FF_ITEM_SUMMARIES, /* payload: summaries */
    FF_ITEM_COUNTS,    /* payload: the run's counts so far */
    FF_ITEM_END,       /* payload: its final counts. Sent only as the oldest unconfirmed item */
    FF_ITEM_ALERT,     /* payload: JSON */
    FF_CONFIRM,        /* answer: the item is on the receiver's disk */
    FF_WANT,           /* answer: go on from this byte of it */
    FF_ATTACHMENT,     /* a calibration or a response, in packed parts; the label is its digest */
    FF_REFUSE,         /* answer: it was not stored, and why */
    FF_ITEM_IMAGES,    /* payload: images */
    FF_ITEM_RUN,       /* payload: the response's digest, and the run's description */
} ff_uplink_kind;

typedef struct {
    ff_uplink_kind kind;
    uint64_t spool;  /* a random name, and another after each start */
    uint64_t number; /* of the item, counting up from 1 */
    uint64_t floor;  /* no item below this number will be sent again */
} ff_envelope;

/* Flags of the counts. */
enum {
    FF_COMPLETE = 1, /* the camera's end message arrived */
    FF_LAST = 2,     /* and no further run was announced */
    FF_ENDED = 4,    /* they are final */
};

void ff_pack_envelope(uint8_t to[FF_ENVELOPE_BYTES], const ff_envelope *);

/* Whether the frame is an envelope of this version. */
bool ff_parse_envelope(ff_envelope *, ff_frame);

extern const ff_column ff_label_fields[];

/* Counts made between runs have a label without a run. */
void ff_pack_label(uint8_t to[FF_LABEL_BYTES], const ff_filter *,
                   const uint8_t model_digest[FF_DIGEST_BYTES]);

/* What was evicted is counted over the spool's life, not by run. */
void ff_pack_counts(uint8_t to[FF_COUNTS_BYTES], const ff_counts *, uint64_t evicted_events,
                    uint64_t evicted_images, uint64_t evicted_summaries, uint32_t flags);

#endif
