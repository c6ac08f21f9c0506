#include "summary.h"

#include "portable.h"

_Static_assert(FF_SUMMARY_BYTES <= 200, "summaries must stay a small share of the uplink");

void ff_pack_summary(uint8_t to[FF_SUMMARY_BYTES], const ff_summary *summary)
{
    ff_store_u64(to, summary->sequence);
    ff_store_i64(to + 8, summary->time_ns);
    ff_store_u32(to + 16, summary->number);
    ff_store_u32(to + 20, summary->lost_before);
    ff_store_u16(to + 24, summary->trigger_type);
    ff_store_u16(to + 26, summary->verdict);
    ff_store_u16(to + 28, summary->reasons);
    ff_store_i16(to + 30, summary->region);
    ff_store_f32(to + 32, summary->weight);
    ff_store_f32(to + 36, summary->live_time_s);
    ff_store_f32(to + 40, summary->zenith_deg);
    ff_store_f32(to + 44, summary->azimuth_deg);
    ff_store_f32(to + 48, summary->source.x_mm);
    ff_store_f32(to + 52, summary->source.y_mm);
    ff_store_f32(to + 56, summary->estimate.score);
    ff_store_f32(to + 60, summary->estimate.source.x_mm);
    ff_store_f32(to + 64, summary->estimate.source.y_mm);
    ff_store_f32(to + 68, summary->estimate.energy_gev);
    for (int i = 0; i < FF_N_MEASURED; i++) ff_store_f32(to + 72 + 4 * i, summary->features[i]);
}
