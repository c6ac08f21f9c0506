/* What to send next. docs/wire.md describes the messages. */
#include <string.h>

#include "portable.h"
#include "state.h"

/* A late wake-up may be made good within this time, so that a budget is met and not undercut. */
static const double BUDGET_SLACK_S = 0.02;

static bool is_due(const ff_delivery *d, const ff_segment *segment)
{
    if (segment->send_at >= segment->end) return false;
    if (segment->rank <= d->link.held_rank && d->now_s < d->link.held_until_s) return false;
    if (segment->attachment && !segment->attachment->delivered) return false;
    if (segment->kind == FF_ITEM_END) return segment->first == d->floor && d->now_s >= d->may_end_s;
    return segment->last < d->saved_number || segment->rank >= FF_RANK_COUNTS;
}

/* The first by rank. One attachment at a time gets half of what the summaries leave. */
static ff_segment *choose(ff_delivery *d)
{
    ff_segment *attachment = NULL;
    FF_EACH_SEGMENT(d, segment) {
        if (segment->kind != FF_ATTACHMENT) {
            if (is_due(d, segment)) return segment;
        } else if (!attachment && segment->users && !segment->delivered) {
            attachment = segment;
            if (d->link.owed_bytes <= 0 && is_due(d, segment)) return segment;
        }
    }
    return attachment && is_due(d, attachment) ? attachment : NULL;
}

static bool knows_label(const ff_link *link, uint32_t key)
{
    for (uint32_t i = 0; i < link->n_labels && i < FF_KNOWN_LABELS; i++)
        if (link->labels[i] == key) return true;
    return false;
}

/* An end that was the last when it was spooled no longer is once more has come. Returns whether
 * it still is. */
static bool review_end(ff_delivery *d, const ff_segment *end, ff_frame counts)
{
    bool is_last = !d->run_is_open;
    FF_EACH_SEGMENT(d, other)
        is_last &= other == end || !ff_is_waiting(other) || other == d->between_runs.report;
    uint8_t *flags = (uint8_t *)counts.data + FF_FLAGS_AT;
    if (!is_last) *flags &= ~FF_LAST;
    return *flags & FF_LAST;
}

/* The segment's next piece, or false if what is left of it is damaged. */
static bool read_piece(ff_delivery *d, ff_segment *segment, ff_flight *flight, ff_record *record)
{
    /* An attachment begins with an empty piece, which asks whether it is needed at all. */
    if (!segment->send_at) {
        *record = (ff_record){.number = segment->first, .more = true, .piece = {d->link.second, 0}};
        flight->from = ff_segment_records_at(segment);
        flight->to = segment->end;
        return true;
    }
    if (!ff_segment_read(&d->spool, segment, &flight->to, record)) return false;
    if (flight->to - flight->from == FF_RECORD_BYTES + record->piece.size) return true;
    d->spool.damaged++;
    return segment->shared; /* an item of many pieces needs them all */
}

/* A backlog of small items would cost both ends a message each, so they share one. `record` is the
 * first, and then stands for them all. Returns whether there are several. */
static bool bundle(ff_delivery *d, ff_segment *segment, ff_flight *flight, ff_record *record)
{
    uint8_t *bytes = d->link.bundle;
    if (!segment->shared || flight->to == segment->end ||
        FF_BUNDLED_HEAD_BYTES + record->piece.size > FF_PIECE_BYTES)
        return false;
    ff_record next = *record;
    uint32_t place = flight->to, size = 0;
    record->events = 0;
    do {
        ff_store_u32(bytes + size, (uint32_t)(next.number - record->number));
        ff_store_u16(bytes + size + 4, (uint16_t)next.piece.size);
        memcpy(bytes + size + FF_BUNDLED_HEAD_BYTES, next.piece.data, next.piece.size);
        size += FF_BUNDLED_HEAD_BYTES + (uint32_t)next.piece.size;
        record->events += next.events;
        flight->to = place;
        flight->last_number = next.number;
        flight->time_s = next.time_s;
    } while (ff_segment_read(&d->spool, segment, &place, &next) &&
             place - flight->to == FF_RECORD_BYTES + next.piece.size &&
             size + FF_BUNDLED_HEAD_BYTES + next.piece.size <= FF_PIECE_BYTES);
    record->piece = (ff_frame){bytes, size};
    return true;
}

static bool compose(ff_delivery *d, ff_segment *segment, ff_frame message[3])
{
    ff_link *link = &d->link;
    ff_flight flight = {.segment = segment, .attempt = segment->attempt, .sent_s = d->now_s,
                        .spool = segment->spool, .from = segment->send_at, .to = segment->send_at};
    const uint32_t key = segment->label_key ^ (uint32_t)segment->spool; /* known for each name */
    const bool needs_label = !knows_label(link, key);
    ff_record record;
    if ((needs_label &&
         !ff_segment_label(&d->spool, segment, link->second + FF_PIECE_HEAD_BYTES)) ||
        !read_piece(d, segment, &flight, &record))
        return false;
    if (needs_label) link->labels[link->n_labels++ % FF_KNOWN_LABELS] = key;
    flight.number = flight.last_number = record.number;
    flight.time_s = record.time_s;
    const bool is_bundle = bundle(d, segment, &flight, &record);

    const uint32_t piece = (flight.from - ff_segment_records_at(segment)) / FF_FULL_RECORD_BYTES;
    const uint32_t offset = segment->shared ? 0 : piece * FF_PIECE_BYTES;
    ff_pack_envelope(link->envelope,
                     &(ff_envelope){segment->kind, flight.spool, record.number, d->floor});
    ff_store_u16(link->second, link->next);
    ff_store_u16(link->second + 2, is_bundle ? FF_BUNDLE : record.more ? FF_MORE : 0);
    ff_store_u32(link->second + 4, offset);
    ff_store_u32(link->second + 8, segment->label_key);
    message[0] = (ff_frame){link->envelope, FF_ENVELOPE_BYTES};
    message[1] = (ff_frame){link->second, FF_PIECE_HEAD_BYTES + needs_label * segment->label_bytes};
    message[2] = record.piece;

    flight.bytes = (uint32_t)(message[0].size + message[1].size + message[2].size);
    flight.events = record.events;
    flight.next_offset = segment->send_at ? offset + (uint32_t)record.piece.size : UINT32_MAX;
    flight.finishes = segment->kind == FF_ITEM_END && review_end(d, segment, record.piece);
    segment->send_at = flight.to;
    if (!record.more && segment->offered < flight.to) {
        segment->offered = flight.to;
        if (segment->kind == FF_ITEM_EVENT) ff_segment_save_mark(&d->spool, segment);
        else segment->changed = true;
    }
    if (link->oldest == link->next) link->waiting_since_s = d->now_s;
    link->flights[link->next++ % FF_MAX_FLYING] = flight;
    return true;
}

static void charge(ff_delivery *d, const ff_segment *segment, uint32_t bytes)
{
    ff_link *link = &d->link;
    link->flying_bytes += bytes;
    link->sent_bytes[segment->kind % FF_KINDS] += bytes;
    if (segment->kind == FF_ATTACHMENT) link->owed_bytes = bytes;
    else if (segment->rank < FF_RANK_ATTACHMENTS) link->owed_bytes -= bytes;
    if (!d->settings.budget_bytes_per_s) return;
    if (link->free_at_s < d->now_s - BUDGET_SLACK_S) link->free_at_s = d->now_s - BUDGET_SLACK_S;
    link->free_at_s += bytes / d->settings.budget_bytes_per_s;
}

/* A receiver of version 1 ignores our messages, but answers this one, and keeps its text. */
static void greet_version_1(ff_delivery *d, ff_frame message[3])
{
    static const char TEXT[] =
        "\nThis filter speaks version 2 of the uplink: upgrade the receiver.\n";
    ff_pack_envelope(d->link.envelope, &(ff_envelope){FF_ITEM_COUNTS, d->id, 0, 0});
    ff_store_u16(d->link.envelope + 4, 1);
    message[0] = (ff_frame){d->link.envelope, FF_ENVELOPE_BYTES};
    message[1] = message[2] = (ff_frame){(const uint8_t *)TEXT, sizeof TEXT - 1};
    message[2].size = 0;
    d->link.must_greet = false;
}

bool ff_delivery_next(ff_delivery *d, ff_frame message[3], double now_s)
{
    ff_link *link = &d->link;
    d->now_s = now_s;
    if (!link->connected || (uint16_t)(link->next - link->oldest) == FF_MAX_FLYING) return false;
    if (link->must_greet) {
        greet_version_1(d, message);
        return true;
    }
    for (ff_segment *segment; (segment = choose(d));) {
        const bool must_wait = link->flying_bytes >= link->window_bytes || now_s < link->free_at_s;
        if (must_wait && segment->rank < FF_RANK_ALERTS) return false;
        if (compose(d, segment, message)) {
            charge(d, segment, link->flights[(uint16_t)(link->next - 1) % FF_MAX_FLYING].bytes);
            return true;
        }
        /* Give up the unreadable rest. The next commit counts what it held as evicted. */
        d->spool.damaged++;
        const uint32_t end = segment->shared ? segment->send_at : segment->start;
        d->spool.bytes -= ff_disk_bytes(segment->end) - ff_disk_bytes(end);
        segment->end = segment->send_at = end;
        segment->growing = false;
    }
    return false;
}
