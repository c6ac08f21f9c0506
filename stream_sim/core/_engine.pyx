# distutils: sources = stream_sim/core/event.c stream_sim/core/cascade.c stream_sim/core/light.c stream_sim/core/muon.c stream_sim/core/sky.c stream_sim/core/trigger.c stream_sim/core/readout.c
# cython: boundscheck=False
"""The boundary between the simulator's Python and its C."""

from libc.stdint cimport int16_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free

cdef extern from "sim.h" nogil:
    enum:
        SIM_PIXELS, SIM_SAMPLES, SIM_RING, SIM_SUBCOUNTS, SIM_PULSE_SAMPLES, SIM_PULSE_PHASES
        SIM_PULSE_ZEROS, SIM_GRID, SIM_MAX_CELLS_FIRED, SIM_QUANTILES

    ctypedef enum sim_cause:
        SIM_GAMMA, SIM_PROTON, SIM_MUON, SIM_ACCIDENTAL, SIM_PEDESTAL

    ctypedef struct sim_random:
        pass

    ctypedef struct sim_point:
        float x, y

    ctypedef struct sim_physics:
        float light_pe_per_gev, light_height_exponent, light_scatter, layer_scatter
        float cone_scale, cone_tail, cone_rim, cone_ageing
        float profile_slope, maximum_shift, maximum_scatter
        float lateral_m, lateral_halo, lateral_age_exponent, wander_m, axis_scatter_rad
        float lag_ns, lag_ns_per_m
        float transverse_gev, splitting, neutral_share, thinning, bundle_rad
        float muon_pe_per_m, psf_mm, jitter_ns
        float excess_noise, fast_afterpulse, slow_afterpulse
        float patch_noise_pe, trigger_sample, gamma_floor_gev_per_pe, proton_floor_gev_per_pe
        float baseline_mv, spiky_share

    ctypedef struct sim_instrument:
        sim_physics physics
        const float *normal
        const float *exponential
        const float *cells_fired
        const int16_t *pixel_grid
        const float *pulse
        const uint8_t *dead
        const float *delay_samples
        const float *cell_time_samples
        const int16_t *cell_offset
        const int16_t *cell_gain
        const int16_t *pixel_rotation
        const int16_t *pixel_offset
        const int16_t *pixel_gain
        const int16_t *channel_offset
        float subcounts_per_mv, area_per_pe, pe_per_photon, rare_quantile, rare_pe
        float optical_efficiency, stars_per_event

    ctypedef struct sim_noise:
        const int16_t *traces
        const float *sky_mhz
        int levels, length

    ctypedef struct sim_conditions:
        float sky_mhz, cos_zenith, threshold_pe
        sim_point source_rad
        float cone_rad

    ctypedef struct sim_truth:
        sim_cause cause
        float energy_gev, impact_m, first_interaction_m, photons
        sim_point direction_rad
        double thrown

    ctypedef struct sim_event:
        const sim_instrument *instrument
        sim_random random

    sim_random sim_stream(uint64_t key, uint64_t index)
    float sim_uniform(sim_random *)
    bint sim_make_event(sim_event *, const sim_conditions *, sim_truth *)
    void sim_take_photons(sim_event *, const int16_t *, const float *, int, float, float, float)
    void sim_make_sky_trace(sim_event *, float, float *, int)
    void sim_read_out(sim_event *, const sim_noise *, float, int, int16_t *, int16_t *)

cdef extern from "detector.h":
    int sim_pixel_at(const sim_instrument *, sim_point)

N_SAMPLES, RING, SUBCOUNTS, GRID = SIM_SAMPLES, SIM_RING, SIM_SUBCOUNTS, SIM_GRID
PULSE_SAMPLES, PULSE_PHASES, PULSE_ZEROS = SIM_PULSE_SAMPLES, SIM_PULSE_PHASES, SIM_PULSE_ZEROS
MAX_CELLS_FIRED, QUANTILES = SIM_MAX_CELLS_FIRED, SIM_QUANTILES
GAMMA, PROTON, MUON = SIM_GAMMA, SIM_PROTON, SIM_MUON
ACCIDENTAL, PEDESTAL = SIM_ACCIDENTAL, SIM_PEDESTAL


cdef const float *floats(array) except NULL:
    cdef const float[::1] view = memoryview(array).cast("B").cast(array.dtype.char)
    return &view[0]


cdef const int16_t *shorts(array) except NULL:
    cdef const int16_t[::1] view = memoryview(array).cast("B").cast(array.dtype.char)
    return &view[0]


cdef class Engine:
    """Makes one event at a time; not for several threads at once."""

    cdef sim_instrument instrument
    cdef sim_noise noise
    cdef sim_event *event
    cdef object instrument_arrays, noise_arrays  # own what the structs point to

    def __cinit__(self, instrument):
        cdef sim_instrument *c = &self.instrument
        cdef const uint8_t[::1] dead = instrument.calibration.bad_pixels.view("u1")
        self.instrument_arrays = instrument
        c.physics = vars(instrument.physics)
        c.normal = floats(instrument.normal)
        c.exponential = floats(instrument.exponential)
        c.cells_fired = floats(instrument.cells_fired)
        c.pixel_grid = shorts(instrument.pixel_grid)
        c.pulse = floats(instrument.pulse)
        c.dead = &dead[0]
        c.delay_samples = floats(instrument.calibration.delay_samples)
        c.cell_time_samples = floats(instrument.calibration.cell_time_samples)
        c.cell_offset = shorts(instrument.cell_offset)
        c.cell_gain = shorts(instrument.cell_gain)
        c.pixel_rotation = shorts(instrument.pixel_rotation)
        c.pixel_offset = shorts(instrument.pixel_offset)
        c.pixel_gain = shorts(instrument.pixel_gain)
        c.channel_offset = shorts(instrument.channel_offset)
        c.subcounts_per_mv = instrument.subcounts_per_mv
        c.area_per_pe = instrument.area_per_pe
        c.pe_per_photon = instrument.pe_per_photon
        c.rare_quantile = instrument.rare_quantile
        c.rare_pe = instrument.rare_pe
        c.optical_efficiency = instrument.optical_efficiency
        c.stars_per_event = instrument.stars_per_event
        self.event = <sim_event *> calloc(1, sizeof(sim_event))
        if not self.event:
            raise MemoryError()
        self.event.instrument = c

    def __dealloc__(self):
        free(self.event)

    def use_noise(self, traces, sky_mhz):
        self.noise_arrays = traces, sky_mhz
        self.noise = sim_noise(
            shorts(traces), floats(sky_mhz), len(sky_mhz), traces.shape[1] - SIM_SAMPLES
        )

    def seed(self, uint64_t key, uint64_t index):
        self.event.random = sim_stream(key, index)

    def uniform(self):
        return sim_uniform(&self.event.random)

    def pixel_at(self, float x_mm, float y_mm):
        return sim_pixel_at(&self.instrument, sim_point(x_mm, y_mm))

    def add_sky_trace(self, float sky_mhz, float[::1] trace):
        sim_make_sky_trace(self.event, sky_mhz, &trace[0], len(trace))

    def make_event(self, sim_cause cause, float sky_mhz, float cos_zenith, float threshold_pe,
                   float source_x_rad, float source_y_rad, float cone_rad):
        cdef sim_conditions conditions = sim_conditions(
            sky_mhz, cos_zenith, threshold_pe, sim_point(source_x_rad, source_y_rad), cone_rad
        )
        cdef sim_truth truth
        cdef bint triggered
        truth.cause = cause
        with nogil:
            triggered = sim_make_event(self.event, &conditions, &truth)
        if not triggered:
            raise ValueError("hardly any shower triggers at this site's sky, zenith and efficiency")
        return (truth.energy_gev, truth.direction_rad.x, truth.direction_rad.y, truth.impact_m,
                truth.first_interaction_m, truth.photons, truth.thrown)

    def take_photons(self, const int16_t[::1] pixels, const float[::1] times_ns, float sky_mhz,
                     float from_ns, float to_ns):
        cdef int i, count = len(pixels)
        for i in range(count):
            if len(times_ns) != count or not 0 <= pixels[i] < SIM_PIXELS:
                raise ValueError("every photon needs a time and a pixel of the camera")
        sim_take_photons(self.event, &pixels[0] if count else NULL,
                         &times_ns[0] if count else NULL, count, sky_mhz, from_ns, to_ns)

    def read_out(self, float sky_mhz, int n_samples, int16_t[:, ::1] samples,
                 int16_t[::1] start_cells):
        if (samples.shape[0], samples.shape[1]) != (SIM_PIXELS, SIM_SAMPLES):
            raise ValueError(f"a buffer must be int16 [{<int> SIM_PIXELS}, {N_SAMPLES}]")
        if len(start_cells) != SIM_PIXELS or not 16 <= n_samples <= SIM_SAMPLES:
            raise ValueError(f"cannot read out {n_samples} samples of {len(start_cells)} pixels")
        if not self.noise.traces:
            raise ValueError("the engine has no noise yet")
        with nogil:
            sim_read_out(self.event, &self.noise, sky_mhz, n_samples, &samples[0, 0],
                         &start_cells[0])
