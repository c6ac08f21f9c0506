/* What the receiver's answers mean, and its silence.
 *
 * It answers each message, in order. So an answer also says that any earlier message without one
 * was lost, and only a link on which nothing comes back needs a timeout. */
#include <stdio.h>
#include <string.h>

#include "portable.h"
#include "state.h"

enum {
    LEAST_WINDOW_BYTES = 3 * FF_PIECE_BYTES / 2,
    MOST_WINDOW_BYTES = 2 << 20,
    MOST_PATIENCE = 32
};
/* The window shrinks while answers take longer, so that an alert waits behind little. */
static const double USUAL_DELAY_S = 1.5;
static const double RETRY_S = 0.5, REFUSED_PAUSE_S = 2;
/* A peer that hangs up sooner has decided to; after longer, ZeroMQ has tired of waiting. */
static const double HANG_UP_S = 10;

void ff_rewind(ff_segment *segment)
{
    segment->send_at = segment->kind == FF_ATTACHMENT ? 0 : segment->start;
    segment->attempt++;
}

static void blame(ff_link *link, const char *fault)
{
    if (!link->is_old) snprintf(link->fault, sizeof link->fault, "%s", fault);
}

static void reset(ff_delivery *d)
{
    ff_link *link = &d->link;
    link->connected = link->refused = false;
    link->oldest = link->next;
    link->flying_bytes = link->n_labels = 0;
    link->window_bytes = LEAST_WINDOW_BYTES;
    FF_EACH_SEGMENT(d, segment) {
        ff_rewind(segment);
        segment->delivered = false; /* it may be another receiver next time */
    }
}

void ff_delivery_notice(ff_delivery *d, uint32_t event, double now_s)
{
    ff_link *link = &d->link;
    if (event == FF_ACCEPTED) {
        link->accepted_s = now_s;
    } else if (event == FF_HANDSHAKE_DONE) {
        if (link->renew_s && link->renew_s <= now_s) return; /* this socket is about to go */
        reset(d);
        link->connected = true;
        link->renew_s = 0;
        link->must_greet = link->silent;
        if (!link->silent) link->fault[0] = '\0';
    } else if (event & FF_HANDSHAKE_REFUSED) {
        link->refused = true;
    } else if (event == FF_DISCONNECTED) {
        const bool hung_up = now_s - link->accepted_s < HANG_UP_S;
        if (link->connected) blame(link, "it has disconnected");
        else if (link->refused || (hung_up && d->settings.has_keys))
            blame(link, "it hangs up in the handshake; do the keys on both sides match?");
        else blame(link, hung_up ? "it hangs up at once" : "it takes our call but does not answer");
        /* The socket goes, with what is queued in it. After a refusal it would not try again. */
        if (!link->renew_s) link->renew_s = link->connected ? now_s : now_s + RETRY_S;
        link->connected = false;
    }
}

bool ff_delivery_gives_up(ff_delivery *d, double now_s)
{
    ff_link *link = &d->link;
    if (link->connected && link->oldest != link->next &&
        now_s - link->waiting_since_s > link->patience_s) {
        blame(link, "it has stopped answering");
        link->silent = true;
        /* The link may be alive, but too slow to carry a piece in that time. */
        if (link->patience_s < MOST_PATIENCE * d->settings.timeout_s) link->patience_s *= 2;
    } else if (!link->renew_s || now_s < link->renew_s) {
        return false;
    }
    link->renew_s = 0;
    reset(d);
    return true;
}

static void confirm(ff_delivery *d, const ff_flight *flight)
{
    ff_segment *segment = flight->segment;
    if (segment->kind == FF_ATTACHMENT) {
        segment->delivered = true;
    } else if (!segment->shared) {
        d->link.finished |= flight->finishes && !d->run_is_open;
        segment->events = 0;
        ff_discard(d, segment);
    } else if (flight->from != segment->start) { /* it comes again, after an earlier one */
        if (flight->attempt == segment->attempt && flight->to > segment->start) ff_rewind(segment);
    } else {
        segment->start = flight->to;
        if (segment->send_at < segment->start) segment->send_at = segment->start;
        segment->events -= flight->events < segment->events ? flight->events : segment->events;
        segment->floor = flight->last_number + 1;
        segment->since_s = flight->time_s;
        segment->changed = true;
    }
}

/* The receiver has this much of the item, perhaps from an earlier connection. */
static void go_on_from(const ff_flight *flight, uint32_t offset)
{
    ff_segment *segment = flight->segment;
    if (flight->attempt != segment->attempt || offset == flight->next_offset) return;
    const uint64_t place =
        segment->start + (uint64_t)(offset / FF_PIECE_BYTES) * FF_FULL_RECORD_BYTES;
    segment->send_at = place < segment->end && !segment->shared ? (uint32_t)place : segment->start;
    segment->attempt++;
}

static void send_again(ff_link *link, const ff_flight *flight)
{
    link->n_labels = 0; /* it may have carried one */
    if (flight->segment && flight->attempt == flight->segment->attempt) ff_rewind(flight->segment);
}

static void take_refusal(ff_delivery *d, const ff_flight *flight, ff_frame text, double now_s)
{
    ff_link *link = &d->link;
    if (now_s >= link->held_until_s || flight->segment->rank > link->held_rank)
        link->held_rank = flight->segment->rank;
    link->held_until_s = now_s + REFUSED_PAUSE_S;
    link->window_bytes = LEAST_WINDOW_BYTES;
    size_t n = 0;
    for (; n < text.size && n + 1 < sizeof link->refusal; n++)
        link->refusal[n] = text.data[n] >= ' ' && text.data[n] <= '~' ? (char)text.data[n] : '?';
    link->refusal[n] = '\0';
    link->refused_number = flight->number;
    send_again(link, flight);
}

static void note_progress(ff_delivery *d, const ff_flight *flight, double now_s)
{
    ff_link *link = &d->link;
    const double gap_s = now_s - link->waiting_since_s;
    /* Small messages say little of how long a whole piece takes. */
    if (2 * flight->bytes >= FF_PIECE_BYTES || link->patience_s < 3 * gap_s)
        link->patience_s = 3 * gap_s;
    else link->patience_s *= 0.98;
    if (link->patience_s < d->settings.timeout_s) link->patience_s = d->settings.timeout_s;
    link->waiting_since_s = now_s;
    link->silent = link->is_old = false;
    link->fault[0] = '\0';

    if (now_s - flight->sent_s > USUAL_DELAY_S) {
        const bool can_shrink = link->window_bytes > LEAST_WINDOW_BYTES + flight->bytes;
        link->window_bytes = can_shrink ? link->window_bytes - flight->bytes : LEAST_WINDOW_BYTES;
    } else if (2 * link->flying_bytes >= link->window_bytes &&
               link->window_bytes < MOST_WINDOW_BYTES) {
        link->window_bytes += flight->bytes;
    }
}

void ff_delivery_hear(ff_delivery *d, ff_frame first, ff_frame second, double now_s)
{
    ff_link *link = &d->link;
    d->now_s = now_s;
    ff_envelope answer;
    if (!ff_parse_envelope(&answer, first)) {
        if (first.size < 6 || memcmp(first.data, "FFUP", 4)) return;
        snprintf(link->fault, sizeof link->fault,
                 "it speaks version %u of the uplink, and we %d: upgrade the older of the two",
                 ff_load_u16(first.data + 4), FF_UPLINK_VERSION);
        link->is_old = true;
        return;
    }
    if (second.size < FF_PIECE_HEAD_BYTES) return;
    const uint16_t serial = ff_load_u16(second.data);
    const ff_flight *flight = &link->flights[serial % FF_MAX_FLYING];
    if ((uint16_t)(serial - link->oldest) >= (uint16_t)(link->next - link->oldest) ||
        flight->spool != answer.spool || flight->number != answer.number)
        return;

    note_progress(d, flight, now_s);
    for (; link->oldest != (uint16_t)(serial + 1); link->oldest++) {
        const ff_flight *earlier = &link->flights[link->oldest % FF_MAX_FLYING];
        link->flying_bytes -= earlier->bytes;
        if (earlier != flight) send_again(link, earlier);
    }
    if (!flight->segment) return;
    if (answer.kind == FF_CONFIRM) {
        if (flight->number == link->refused_number) link->refusal[0] = '\0';
        confirm(d, flight);
    } else if (answer.kind == FF_WANT) {
        go_on_from(flight, ff_load_u32(second.data + 4));
    } else {
        const ff_frame text = {second.data + FF_PIECE_HEAD_BYTES,
                               second.size - FF_PIECE_HEAD_BYTES};
        if (text.size) take_refusal(d, flight, text, now_s);
        else send_again(link, flight);
    }
}
