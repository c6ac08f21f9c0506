#include "ledger.h"

/* The camera triggers at least once a second; after a longer wait its clock jumped or it paused. */
static const uint64_t MAX_WAIT_NS = UINT64_C(5000000000);

uint64_t ff_follow(ff_cursor *cursor, const ff_message *message)
{
    if (message->stream != cursor->stream) {
        cursor->stream = message->stream;
        /* Strays were received, as invalid, so they are not also lost. */
        cursor->next_sequence = message->stream == cursor->stray_stream ? cursor->strays : 0;
        cursor->strays = 0;
    }
    cursor->timed = false;
    if (message->sequence <= cursor->next_sequence) return 0;
    const uint64_t lost = message->sequence - cursor->next_sequence;
    cursor->next_sequence = message->sequence;
    return lost;
}

/* The wait for this trigger. Lost events take their equal shares with them. */
static float live_time_s(const ff_cursor *cursor, int64_t time_ns, uint64_t lost)
{
    if (!cursor->timed || time_ns < cursor->previous_time_ns) return 0;
    const uint64_t wait_ns = (uint64_t)time_ns - (uint64_t)cursor->previous_time_ns;
    const double share_ns = (double)wait_ns / (double)(lost + 1);
    return share_ns > (double)MAX_WAIT_NS ? 0 : (float)(share_ns * 1e-9);
}

const char *ff_admit(ff_cursor *cursor, const ff_message *message, ff_summary *summary)
{
    if (message->stream != cursor->stream) {
        if (message->stream != cursor->stray_stream) cursor->strays = 0;
        cursor->stray_stream = message->stream;
        /* Bounded, so that repeats cannot push the count past the stream's true position. */
        if (cursor->strays <= message->sequence) cursor->strays++;
        return "an event came before its start message";
    }
    if (message->sequence < cursor->next_sequence) return "a sequence number is repeated";
    const uint64_t lost = message->sequence - cursor->next_sequence;
    if (lost > UINT32_MAX) return "a sequence number is far ahead of the stream";

    summary->sequence = message->sequence;
    summary->time_ns = message->event.time_ns;
    summary->number = message->event.number;
    summary->lost_before = (uint32_t)lost;
    summary->trigger_type = message->event.trigger_type;
    summary->live_time_s = live_time_s(cursor, message->event.time_ns, lost);
    summary->zenith_deg = message->event.zenith_deg;
    summary->azimuth_deg = message->event.azimuth_deg;

    cursor->next_sequence = message->sequence + 1;
    cursor->previous_time_ns = message->event.time_ns;
    cursor->timed = true;
    return NULL;
}

void ff_count(ff_counts *counts, const ff_summary *summary, size_t sample_bytes)
{
    counts->received++;
    counts->forwarded += summary->verdict == FF_FORWARDED;
    counts->rejected += summary->verdict == FF_REJECTED;
    counts->invalid += summary->verdict == FF_INVALID;
    counts->lost += summary->lost_before;
    counts->sample_bytes += sample_bytes;
    counts->live_time_ns += (uint64_t)((double)summary->live_time_s * 1e9 + 0.5);
}

void ff_count_invalid(ff_counts *counts)
{
    counts->received++;
    counts->invalid++;
}
