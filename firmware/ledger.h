/* Accounting: received = forwarded + rejected + invalid, and `lost` counts the gaps before us.
 *
 * Messages pass through here in the order of their arrival, on one thread:
 *
 *     start or end   counts.lost += ff_follow(&cursor, &message);
 *     event          if (ff_admit(&cursor, &message, &summary)) ff_count_invalid(&counts);
 *                    else { ff_judge(...) on any thread; then ff_count(&counts, ...) in order }
 *     malformed      ff_count_invalid(&counts);
 */
#ifndef FF_LEDGER_H
#define FF_LEDGER_H

#include "message.h"
#include "summary.h"

/* Where we are in the camera's transmission. It starts as zeros. */
typedef struct {
    uint64_t stream, next_sequence;
    uint64_t stray_stream, strays; /* events that came before their stream's start message */
    int64_t previous_time_ns;
    bool timed; /* previous_time_ns is of this run */
} ff_cursor;

typedef struct {
    uint64_t received, forwarded, rejected, invalid, lost;
    uint64_t sample_bytes, live_time_ns;
} ff_counts;

/* Move to a start or end message; returns how many events went missing before it. */
uint64_t ff_follow(ff_cursor *, const ff_message *);

/* Move past an event and begin its summary. Returns NULL, or why it has no place in the stream. */
const char *ff_admit(ff_cursor *, const ff_message *, ff_summary *);

void ff_count(ff_counts *, const ff_summary *, size_t sample_bytes);
void ff_count_invalid(ff_counts *);

#endif
