/* What is recorded of every event, kept or not. */
#ifndef FF_SUMMARY_H
#define FF_SUMMARY_H

#include <stdint.h>

#include "estimate.h"

enum { FF_REJECTED, FF_FORWARDED, FF_INVALID };

/* Why an event was kept: a set of bits, since the sample does not depend on the selection. */
enum {
    FF_SELECTED = 1,
    FF_IN_OFF_REGION = 2,
    FF_SAMPLED = 4,
    FF_CALIBRATION_TRIGGER = 8,
    FF_UNJUDGED = 16,
};

typedef struct {
    uint64_t sequence;
    int64_t time_ns;
    uint32_t number;
    uint32_t lost_before; /* events missing between the previous one and this */
    uint16_t trigger_type;
    uint8_t verdict, reasons;
    int8_t region;     /* as ff_region gives it */
    float weight;      /* how many events a kept one stands for; 0 if it is not kept */
    float live_time_s; /* this event's share of the run's live time */
    float zenith_deg, azimuth_deg;
    ff_position source; /* NaN if none is known */
    ff_estimate estimate;
    float features[FF_N_FEATURES];
} ff_summary;

enum { FF_SUMMARY_BYTES = 72 + 4 * FF_N_MEASURED };

void ff_pack_summary(uint8_t to[FF_SUMMARY_BYTES], const ff_summary *);

#endif
