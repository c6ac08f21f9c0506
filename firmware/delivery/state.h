/* What the delivery's parts share: runs.c takes in blocks, place.c and room.c store and evict
 * items, sending.c and answers.c work the link, and figures.c reports. */
#ifndef FF_STATE_H
#define FF_STATE_H

#include "delivery.h"

/* What ranks highest is sent first and evicted last. Events and images add their score. */
#define FF_RANK_PRESCALED 0.0f
#define FF_RANK_IMAGES 1.0f
#define FF_RANK_SELECTED 3.0f
#define FF_RANK_KEPT_IMAGES 5.0f /* so that an evicted event always leaves its image */
#define FF_RANK_ATTACHMENTS 6.0f /* which take turns with all below */
#define FF_RANK_SUMMARIES 7.0f
#define FF_RANK_COUNTS 8.0f /* from here on, nothing is evicted */
#define FF_RANK_ALERTS 9.0f

enum {
    FF_MAX_FLYING = 256,
    FF_KNOWN_LABELS = 32,
    FF_PIECE_HEAD_BYTES = 12,
    FF_BUNDLED_HEAD_BYTES = 6
};
enum { FF_MORE = 1, FF_BUNDLE = 2 }; /* the forms of a piece, besides an item's last */

/* The counts of the latest run, or of the time between runs. */
typedef struct {
    ff_counts counts;
    uint64_t label_bytes;
    uint8_t label[FF_MAX_LABEL_BYTES];
    bool changed;       /* since `report` was made */
    ff_segment *report; /* in memory alone, since a restart makes it again */
} ff_tally;

/* A message that awaits its answer. */
typedef struct {
    ff_segment *segment; /* NULL if that has gone meanwhile */
    uint32_t attempt;    /* the segment's, when it was sent */
    uint32_t from, to;   /* its place there */
    uint32_t bytes, events, time_s, next_offset;
    uint64_t spool, number, last_number;
    bool finishes; /* it is the end of the last run */
    double sent_s;
} ff_flight;

typedef struct {
    bool connected, refused, silent, is_old, must_greet, finished;
    double accepted_s, renew_s, waiting_since_s, patience_s, free_at_s, sound_s;
    float held_rank; /* nothing up to it is sent before held_until_s */
    double held_until_s;
    uint64_t refused_number;
    char fault[FF_ALARM_BYTES - 64], refusal[FF_ALARM_BYTES - 64];

    ff_flight flights[FF_MAX_FLYING];
    uint16_t oldest, next; /* serial numbers */
    uint32_t flying_bytes, window_bytes;
    int64_t owed_bytes; /* by the attachments to the ranks below them */
    uint32_t labels[FF_KNOWN_LABELS], n_labels; /* the keys of those that the receiver knows */
    uint64_t sent_bytes[FF_KINDS];
    uint8_t envelope[FF_ENVELOPE_BYTES], second[FF_PIECE_HEAD_BYTES + FF_MAX_LABEL_BYTES];
    uint8_t bundle[FF_PIECE_BYTES];
} ff_link;

struct ff_delivery {
    /* The notes, which each commit saves. */
    uint64_t id, next_number, age_s;
    uint64_t victim; /* a segment that is counted as evicted, and may still be there */
    uint64_t forwarded, evicted[FF_KINDS];
    uint64_t position[2], stream, run_index, run_is_open;
    ff_tally in_run, between_runs;
    uint64_t learned_bytes;
    uint8_t learned[FF_MAX_LEARNED_BYTES];

    ff_delivery_settings settings;
    bool unsaved;
    uint64_t saved_number, floor;
    double now_s, born_s, may_end_s; /* born_s lies back by the spool's earlier lives */
    uint64_t measured_key, measured_bytes; /* of the attachment that was last packed for size */
    double evicted_s, disk_s;              /* when there was last such trouble */
    char disk_trouble[FF_ALARM_BYTES];
    ff_link link;
    ff_spool spool;
};

#define FF_EACH_SEGMENT(d, segment)                                                 \
    for (ff_segment **place_ = (d)->spool.segments, *segment;                       \
         place_ != (d)->spool.segments + (d)->spool.n_segments && (segment = *place_); place_++)

static inline uint32_t ff_age_s(const ff_delivery *d) { return (uint32_t)(d->now_s - d->born_s); }

static inline bool ff_is_waiting(const ff_segment *segment)
{
    return segment->kind != FF_ATTACHMENT && segment->start < segment->end;
}

/* notes.c */
bool ff_save_notes(ff_delivery *);
bool ff_read_notes(ff_delivery *, ff_frame);

/* place.c */
float ff_rank_of(const ff_item *);
uint64_t ff_key_of(const ff_item *); /* of its attachment, or 0 */
ff_segment *ff_place(ff_delivery *, ff_frame label, const ff_item *, bool in_memory);
ff_segment *ff_find_attachment(ff_delivery *, uint64_t key);
uint64_t ff_pack_attachment(ff_delivery *, ff_frame raw, ff_segment *);

/* room.c. ff_make_room evicts what the block's items outrank, and says which of them then fit. */
void ff_make_room(ff_delivery *, const ff_block *, bool fits[FF_MAX_BLOCK_ITEMS]);
void ff_count_evicted(ff_delivery *, uint32_t kind, uint32_t events);
/* Remove a segment. The events that it still tells of count as evicted. */
void ff_discard(ff_delivery *, ff_segment *);
void ff_drop_spare_attachments(ff_delivery *);

/* answers.c */
void ff_rewind(ff_segment *);

#endif
