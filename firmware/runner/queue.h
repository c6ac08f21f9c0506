/* The resend queue: what the receiver has not yet confirmed, in memory, within a limit of bytes.
 * Any thread may call any of these. */
#ifndef RUNNER_QUEUE_H
#define RUNNER_QUEUE_H

#include <zmq.h>

#include "uplink.h"

typedef struct item {
    ff_uplink_kind kind;
    uint8_t label[FF_LABEL_BYTES];
    zmq_msg_t payload;
    /* Of an event: the receiver may ask for its calibration, and the least worth is evicted. */
    zmq_msg_t calibration;
    uint8_t digest[FF_DIGEST_BYTES];
    float worth;
    /* The queue's own. */
    uint64_t number;
    bool sent;
    struct item *next;
} item;

/* Forwarded events = confirmed + pending + evicted. */
typedef struct {
    uint64_t confirmed, pending, evicted;
    uint64_t evicted_summaries;
    uint64_t items, items_in_flight; /* of any kind */
} queue_figures;

void queue_set_limit(size_t bytes);

/* An item to fill in and add, which passes it to the queue. */
item *new_item(ff_uplink_kind, size_t payload_bytes);
void queue_add(item *);

/* Offer `send` the items that are due, events first, until it returns false. */
void queue_send(bool (*send)(item *, uint64_t floor));
void queue_send_all_again(void);
/* Returns whether the item was an event. */
bool queue_confirm(uint64_t number);

/* Share the calibration of a waiting event with an empty message, if there is such an event. */
bool queue_find_calibration(const uint8_t digest[FF_DIGEST_BYTES], zmq_msg_t *);

queue_figures queue_read(void);

#endif
