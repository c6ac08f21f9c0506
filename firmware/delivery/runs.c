/* Opening the spool, and taking in blocks: each run's counts, and its end. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "state.h"

/* Counts and alerts are sent even when no commit succeeds. Later ones must still have higher numbers,
 * so each start skips this many. */
enum { NUMBERS_SKIPPED = 100000 };
/* The spool may be a copy, as from a card that was cloned or restored, whose numbers the receiver
 * would take for repeats. So each start steps to a name of its own, near enough to count on. */
enum { MOST_NAME_STEP = 1 << 16 };
/* An end left from an earlier life waits this long, in case the camera has more for us. */
static const double RECOVERY_S = 3;

/* Without notes, each segment still has its name and numbers, so nothing arrives twice. */
static void rebuild_notes(ff_delivery *d)
{
    d->id = d->settings.random;
    d->next_number = 1;
    FF_EACH_SEGMENT(d, segment) {
        const uint64_t safe = segment->last + 1000 * (uint64_t)NUMBERS_SKIPPED;
        if (safe > d->next_number) d->next_number = safe;
        d->forwarded += segment->kind == FF_ITEM_EVENT ? segment->events : 0;
    }
    d->spool.damaged += d->spool.n_segments > 0;
}

static int recover(ff_delivery *d, const char *folder)
{
    ff_frame notes;
    int error = ff_spool_open(&d->spool, folder, &notes);
    if (error) return error;
    const bool has_notes = ff_read_notes(d, notes);
    if ((error = ff_spool_load(&d->spool, has_notes ? d->next_number : UINT64_MAX))) return error;
    if (has_notes) {
        d->id += 1 + d->settings.random % MOST_NAME_STEP;
        d->next_number += NUMBERS_SKIPPED;
        d->evicted[FF_ITEM_EVENT] += d->spool.set_aside[FF_ITEM_EVENT];
    } else {
        rebuild_notes(d);
    }

    for (size_t i = d->spool.n_segments; i--;) {
        ff_segment *segment = d->spool.segments[i];
        if (segment->first == d->victim || (segment->start >= segment->end && !segment->events))
            ff_segment_remove(&d->spool, segment);
    }
    FF_EACH_SEGMENT(d, segment) {
        if (segment->kind == FF_ITEM_END) d->may_end_s = d->now_s + RECOVERY_S;
        if (segment->since_s > d->age_s) d->age_s = segment->since_s;
        if (ff_is_waiting(segment) && segment->attachment_key &&
            (segment->attachment = ff_find_attachment(d, segment->attachment_key)))
            segment->attachment->users++;
    }
    d->born_s = d->now_s - (double)d->age_s;
    d->in_run.changed = d->run_is_open;
    d->between_runs.changed = d->between_runs.label_bytes;
    return ff_save_notes(d) ? 0 : d->spool.error;
}

ff_delivery *ff_delivery_open(const char *folder, ff_delivery_settings settings, double now_s,
                              int *error)
{
    ff_delivery *d = calloc(1, sizeof *d);
    *error = ENOMEM;
    if (!d) return NULL;
    d->settings = settings;
    d->spool.without_reserve = settings.in_memory;
    d->now_s = d->link.sound_s = now_s;
    d->evicted_s = d->disk_s = -__builtin_inf();
    d->link.patience_s = settings.timeout_s;
    strcpy(d->link.fault, "it has not answered yet");
    if (!(*error = recover(d, folder))) return d;
    ff_delivery_close(d);
    return NULL;
}

void ff_delivery_close(ff_delivery *d)
{
    ff_spool_close(&d->spool);
    free(d);
}

static ff_segment *report(ff_delivery *d, ff_tally *tally, ff_uplink_kind kind, uint32_t flags)
{
    uint8_t payload[FF_COUNTS_BYTES];
    ff_pack_counts(payload, &tally->counts, d->evicted[FF_ITEM_EVENT], d->evicted[FF_ITEM_IMAGES],
                   d->evicted[FF_ITEM_SUMMARIES], flags);
    const ff_item item = {.kind = kind, .payload = {payload, sizeof payload}};
    tally->changed = false;
    const bool is_interim = kind == FF_ITEM_COUNTS && !flags;
    return ff_place(d, (ff_frame){tally->label, (size_t)tally->label_bytes}, &item, is_interim);
}

/* The final counts go ahead of all that the run has left in the spool, and its end behind it. */
static void end_run(ff_delivery *d, ff_tally *tally, uint32_t flags)
{
    if (tally == &d->in_run) report(d, tally, FF_ITEM_COUNTS, (flags & ~FF_LAST) | FF_ENDED);
    report(d, tally, FF_ITEM_END, flags | FF_ENDED);
    d->run_is_open = false;
    FF_EACH_SEGMENT(d, segment) segment->growing = false;
}

/* For the runs that begin in this life, so that their counts add to those of a copy's. */
static void take_new_name(ff_delivery *d)
{
    if (d->between_runs.changed) report(d, &d->between_runs, FF_ITEM_COUNTS, 0);
    d->between_runs = (ff_tally){0};
    FF_EACH_SEGMENT(d, segment) segment->growing = false;
    d->id = d->settings.random;
}

static void add_counts(ff_tally *tally, const ff_block *block)
{
    ff_add_counts(&tally->counts, &block->counts);
    memcpy(tally->label, block->label.data, block->label.size);
    tally->label_bytes = block->label.size;
    tally->changed = true;
}

void ff_delivery_enter(ff_delivery *d, const ff_block *block, double now_s)
{
    d->now_s = now_s;
    /* First, since each eviction is a commit, which must not hold half a block. */
    bool fits[FF_MAX_BLOCK_ITEMS];
    ff_make_room(d, block, fits);

    if (block->stream) {
        /* A camera may repeat its last run's start to a new connection: the counts then go on. */
        if (block->stream != d->stream || block->run_index != d->run_index) {
            if (d->run_is_open) end_run(d, &d->in_run, 0);
            if (d->id != d->settings.random) take_new_name(d);
            d->in_run.counts = (ff_counts){0};
        }
        d->stream = block->stream;
        d->run_index = block->run_index;
        d->run_is_open = true;
        d->link.finished = false;
    }
    /* After a restart, the open run's end may come without its start. */
    const bool only_ends = block->ends_run && !block->counts.received && !block->counts.lost;
    if (block->stream) add_counts(&d->in_run, block);
    else if (!(only_ends && d->run_is_open)) add_counts(&d->between_runs, block);
    for (size_t i = 0; i < block->n_items; i++) {
        const ff_item *item = &block->items[i];
        d->forwarded += item->kind == FF_ITEM_EVENT;
        if (!fits[i] || !ff_place(d, block->label, item, false))
            ff_count_evicted(d, item->kind, item->events);
    }
    /* Even the end of a run that we never saw is passed on: `receive --once` waits for it. */
    if (block->ends_run)
        end_run(d, d->run_is_open ? &d->in_run : &d->between_runs, block->end_flags);

    memcpy(d->position, block->position, sizeof d->position);
    if (block->learned.size) {
        memcpy(d->learned, block->learned.data, block->learned.size);
        d->learned_bytes = block->learned.size;
    }
    d->unsaved = true;
}

/* Newer counts replace those that wait. Those on their way are answered first. */
static void renew_report(ff_delivery *d, ff_tally *tally)
{
    if (!tally->changed || d->next_number - d->saved_number > NUMBERS_SKIPPED / 2) return;
    if (tally->report && tally->report->send_at > tally->report->start) return;
    if (tally->report) ff_discard(d, tally->report);
    tally->report = report(d, tally, FF_ITEM_COUNTS, 0);
}

bool ff_delivery_commit(ff_delivery *d, double now_s)
{
    d->now_s = now_s;
    renew_report(d, &d->in_run);
    renew_report(d, &d->between_runs);
    for (size_t i = d->spool.n_segments; i--;) {
        ff_segment *segment = d->spool.segments[i];
        if (segment->start == segment->end && !segment->growing) ff_discard(d, segment);
    }
    ff_drop_spare_attachments(d);

    d->floor = d->next_number;
    bool writable = true;
    FF_EACH_SEGMENT(d, segment) {
        const bool is_interim = segment == d->in_run.report || segment == d->between_runs.report;
        if (segment->memory && !is_interim && writable)
            d->unsaved |= writable = ff_segment_move_to_disk(&d->spool, segment);
        if (segment->changed) ff_segment_save_mark(&d->spool, segment);
        if (ff_is_waiting(segment) && segment->floor < d->floor) d->floor = segment->floor;
    }
    return (!d->unsaved || ff_save_notes(d)) && writable;
}

void ff_delivery_inherit(ff_delivery *d, uint64_t spool, uint64_t confirmed, uint64_t evicted,
                         uint64_t evicted_summaries)
{
    d->id = d->settings.random = spool;
    d->forwarded = confirmed + evicted;
    d->evicted[FF_ITEM_EVENT] = evicted;
    d->evicted[FF_ITEM_SUMMARIES] = evicted_summaries;
}

bool ff_delivery_adopt(ff_delivery *d, uint64_t number, ff_frame label, const ff_item *item)
{
    d->unsaved = true;
    d->next_number = number;
    d->forwarded += item->kind == FF_ITEM_EVENT;
    return !item->payload.size || ff_place(d, label, item, false);
}
