/* Delivery: what to send next, when to send it again, what to evict, and when a run has ended.
 * Both daemons give it blocks, the time, and what their socket hears, all on one thread:
 *
 *     ff_delivery_enter for each new block
 *     ff_delivery_notice for each event of the socket's monitor, ff_delivery_hear for each answer
 *     ff_delivery_commit
 *     if (ff_delivery_gives_up) make the socket anew
 *     while (ff_delivery_next) send
 *
 * It does no input or output of its own, and reaches the disk through spool.h alone. */
#ifndef FF_DELIVERY_H
#define FF_DELIVERY_H

#include "spool.h"
#include "uplink.h"

enum { FF_MAX_BLOCK_ITEMS = 16, FF_MAX_LEARNED_BYTES = 16384, FF_ALARM_BYTES = 320 };

typedef struct {
    ff_uplink_kind kind;
    /* Of a whole event, its score, or below 0 if only a prescale kept it. Of images, the lowest
     * score of their band, or above 1 for those of kept events. */
    float score;
    uint32_t events; /* how many it tells of */
    ff_frame payload;
    /* What the receiver must have first, such as an event's calibration; `digest` may be NULL. */
    const uint8_t *digest;
    ff_frame attachment;
} ff_item;

/* What has happened since the last block, under one label. It is committed whole or not at all. */
typedef struct {
    ff_frame label;
    uint64_t stream; /* 0 between runs */
    uint32_t run_index;
    ff_counts counts;
    uint64_t position[2]; /* the camera's stream, and its next sequence number */
    ff_frame learned;     /* given back after a restart; if empty, the last one stands */
    bool ends_run;
    uint32_t end_flags;
    ff_item items[FF_MAX_BLOCK_ITEMS];
    size_t n_items;
} ff_block;

typedef struct {
    uint64_t limit_bytes;
    double budget_bytes_per_s; /* 0 for none */
    double timeout_s, backlog_s;
    bool has_keys;
    bool in_memory;  /* the folder is, so no room is held in reserve */
    uint64_t random; /* for the spool's names */
} ff_delivery_settings;

enum { FF_ALARM_UPLINK, FF_ALARM_BACKLOG, FF_ALARM_SPOOL, FF_ALARM_DISK, FF_ALARMS };
extern const char *const ff_alarm_names[FF_ALARMS];

typedef struct {
    /* Over the spool's life. For whole events, forwarded = confirmed + pending + evicted. */
    uint64_t forwarded, confirmed, pending, evicted, evicted_images, evicted_summaries;
    uint64_t pending_items, oldest_number, next_number, bytes;
    uint64_t bytes_by_kind[FF_KINDS], sent_bytes_by_kind[FF_KINDS];
    double oldest_s; /* how long the oldest item has waited */
    double pause_s;  /* after this time, ff_delivery_next may have more; 0 if it awaits nothing */
    uint64_t position[2];
    ff_frame learned;
    ff_counts run_counts; /* of the latest run */
    bool run_is_open, connected;
    bool finished;          /* the receiver has all, up to the end of the camera's last run */
    const char *link_fault; /* or NULL */
    char alarms[FF_ALARMS][FF_ALARM_BYTES]; /* empty while off */
} ff_delivery_figures;

typedef struct ff_delivery ff_delivery;

/* Returns NULL, and says why in `error`, as ff_spool_open does. */
ff_delivery *ff_delivery_open(const char *folder, ff_delivery_settings, double now_s, int *error);
void ff_delivery_close(ff_delivery *);

void ff_delivery_enter(ff_delivery *, const ff_block *, double now_s);
/* Returns whether all that was entered is on disk. */
bool ff_delivery_commit(ff_delivery *, double now_s);

/* To fill a new spool from an older one: its name and totals, then its items in ascending order. */
void ff_delivery_inherit(ff_delivery *, uint64_t spool, uint64_t confirmed, uint64_t evicted,
                         uint64_t evicted_summaries);
bool ff_delivery_adopt(ff_delivery *, uint64_t number, ff_frame label, const ff_item *);

/* The values of ZeroMQ's ZMQ_EVENT_ that ff_delivery_notice wants to be told of. */
enum {
    FF_ACCEPTED = 0x1,
    FF_DISCONNECTED = 0x200,
    FF_HANDSHAKE_DONE = 0x1000,
    FF_HANDSHAKE_REFUSED = 0x2000 | 0x4000,
    FF_LINK_EVENTS = FF_ACCEPTED | FF_DISCONNECTED | FF_HANDSHAKE_DONE | FF_HANDSHAKE_REFUSED,
};

void ff_delivery_notice(ff_delivery *, uint32_t event, double now_s);
void ff_delivery_hear(ff_delivery *, ff_frame envelope, ff_frame second, double now_s);
bool ff_delivery_gives_up(ff_delivery *, double now_s);
/* The frames last until the next call of any function here. One that is not sent counts as lost. */
bool ff_delivery_next(ff_delivery *, ff_frame message[3], double now_s);

void ff_delivery_read(ff_delivery *, ff_delivery_figures *, double now_s);

#endif
