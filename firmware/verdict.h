/* From an admitted event to its verdict. Nothing here keeps state, so any thread may judge. */
#ifndef FF_VERDICT_H
#define FF_VERDICT_H

#include "message.h"
#include "summary.h"

enum { FF_PHYSICS_TRIGGER = 4 };

/* What is kept besides the selection. A prescale of n keeps one event in n; 0 keeps none. */
typedef struct {
    uint32_t sample_prescale;      /* physics triggers, whatever their score */
    uint32_t calibration_prescale; /* all other triggers */
    uint32_t unjudged_prescale;    /* events that the chain refuses */
    bool keep_off_regions;
} ff_policy;

typedef struct {
    const ff_chain *chain;
    const ff_model *model;
    ff_policy policy;
    const ff_run *run;       /* NULL between runs */
    const ff_tables *tables; /* of run->calibration; NULL if that could not be had */
    ff_track track;          /* no rows if no source is known */
} ff_filter;

/* The prescale that keeps a twentieth as many events as a selection of the fraction `keep`. */
uint32_t ff_default_prescale(double keep);

/* Whether a prescale picks this event. It depends on nothing but its arguments. */
bool ff_prescale_picks(uint32_t prescale, uint32_t night, uint32_t run_id, uint32_t number);

/* The source's place at this time, or NaN more than a minute outside a track of several rows. */
ff_position ff_track_position(ff_track, int64_t time_ns);

/* Complete a summary that ff_admit began. Returns NULL, or why the event could not be judged;
 * its verdict is then FF_INVALID, unless the prescale forwards it. */
const char *ff_judge(const ff_filter *, const ff_message *, ff_image *, ff_summary *);

#endif
