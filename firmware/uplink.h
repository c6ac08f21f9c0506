/* The messages between filter and receiver (docs/wire.md). An item has three frames: envelope,
 * label and payload. The receiver answers FF_CONFIRM, or first asks for a calibration. */
#ifndef FF_UPLINK_H
#define FF_UPLINK_H

#include "ledger.h"
#include "verdict.h"

enum {
    FF_UPLINK_VERSION = 1,
    FF_ENVELOPE_BYTES = 32,
    FF_LABEL_BYTES = 180,
    FF_COUNTS_BYTES = 80,
    FF_PART_BYTES = 1 << 20,
};

typedef enum {
    FF_ITEM_EVENT = 1, /* payload: summary, start cells, samples */
    FF_ITEM_SUMMARIES, /* payload: summaries */
    FF_ITEM_COUNTS,    /* payload: the run's counts so far */
    FF_ITEM_END,       /* payload: its final counts. Sent only as the oldest unconfirmed item */
    FF_ITEM_ALERT,     /* payload: JSON */
    FF_CONFIRM,        /* [envelope]: item `number` is on the receiver's disk */
    FF_WANT,           /* [envelope, digest]: send this calibration from byte `number` */
    FF_PART,           /* [envelope, digest, up to FF_PART_BYTES from byte `number`] */
    FF_PACKED_PART,    /* the same, compressed */
} ff_uplink_kind;

typedef struct {
    ff_uplink_kind kind;
    uint64_t spool;  /* random, and new whenever the numbering starts again */
    uint64_t number; /* of the item, counting up from 1 */
    uint64_t floor;  /* no item below this number will be sent again */
} ff_envelope;

/* Flags of FF_ITEM_END. */
enum {
    FF_COMPLETE = 1, /* the camera's end message arrived */
    FF_LAST = 2,     /* and no further run was announced */
};

void ff_pack_envelope(uint8_t to[FF_ENVELOPE_BYTES], const ff_envelope *);

/* Whether the frame is an envelope of this version. */
bool ff_parse_envelope(ff_envelope *, ff_frame);

/* The run and how it is filtered. Counts made between runs have a label without a run. */
void ff_pack_label(uint8_t to[FF_LABEL_BYTES], const ff_filter *,
                   const uint8_t model_digest[FF_DIGEST_BYTES]);

/* What was evicted is counted over the spool's life, not by run. */
void ff_pack_counts(uint8_t to[FF_COUNTS_BYTES], const ff_counts *, uint64_t evicted_events,
                    uint64_t evicted_summaries, uint32_t flags);

#endif
