"""The constants of the model.

Those marked (fit) were adjusted to FACT's data and simulations: see bench/simulation_fit.py.
"""

from dataclasses import dataclass

DARK_SKY_MHZ = 38.0


@dataclass(frozen=True)
class Physics:
    """Air showers, optics, sensors and trigger. A `Site` holds what differs between nights."""

    # Electromagnetic showers: their light.
    light_pe_per_gev: float = 5420.0  # roughly, if the mirror covered the whole ground (fit)
    light_height_exponent: float = -0.2  # the yield goes as the depth to this power (fit)
    light_scatter: float = 0.16  # of a shower's brightness, logarithmic (fit)
    layer_scatter: float = 0.325  # of a layer's brightness at 1 TeV, logarithmic (fit)
    cone_scale: float = 1.04  # flat part of the angular distribution, in Cherenkov angles (fit)
    cone_tail: float = 4.5  # its exponential tail, in the same unit (fit)
    cone_ageing: float = 1.0  # the part of the tail that grows with the shower's age
    cone_rim: float = 1.45  # extra light on the cone itself (fit)

    # Their shape. Depths are in radiation lengths.
    profile_slope: float = 0.645  # b of the gamma distribution (fit)
    maximum_shift: float = -2.31  # from the first interaction: ln(E / 81 MeV) plus this (fit)
    maximum_scatter: float = 0.9
    lateral_m: float = 8.81  # at the maximum, if that lies at 300 g/cm2 (fit)
    lateral_halo: float = 0.527  # 0 for a Gaussian, 1 for a sharp core in a wide halo (fit)
    lateral_age_exponent: float = 0.502  # young showers are narrow (fit)
    wander_m: float = 6.61  # of a layer's centre at 1 TeV (fit)
    axis_scatter_rad: float = 0.000194  # of the axis about the primary's at 1 TeV (fit)
    lag_ns: float = 0.0519  # mean delay of an electron on the axis (fit)
    lag_ns_per_m: float = 0.0224  # and per metre that it has strayed (fit)

    # Hadronic cascades.
    transverse_gev: float = 0.621  # per axis; twice nature's, for all else that widens them (fit)
    splitting: float = 3.91  # a pion takes 1 / (1 + this) of what is left, on average (fit)
    neutral_share: float = 0.365  # of the pions; above 1/3, for the decays of other mesons (fit)
    thinning: float = 0.048  # at 1 TeV, particles below this share of it are bundled (fit)
    bundle_rad: float = 0.00153  # the divergence of a bundle of sub-showers (fit)
    muon_pe_per_m: float = 4.8  # out of 36 photons per metre of track (fit)
    lone_muon_hz: float = 19.9  # within 12 m and 3.4 degrees, with a shower too faint to see (fit)
    cosmic_ray_flux: float = 0.22  # of all nuclei at 1 TeV, per TeV, m2, s and sr
    cosmic_ray_index: float = 2.63  # (fit)

    # Mirror and sensors; the latter as in FACT's CERES settings.
    psf_mm: float = 2.77  # per axis, of the real telescope (fit)
    jitter_ns: float = 0.573  # of each photon (fit)
    crosstalk: float = 0.1  # further cells that a cell fires, on average
    excess_noise: float = 0.096
    fast_afterpulse: float = 0.14
    slow_afterpulse: float = 0.11

    # Trigger.
    threshold_pe: float = 16.8  # of a patch in dark sky, so that 16% of gammas trigger (fit)
    dark_sky_mhz: float = DARK_SKY_MHZ
    threshold_exponent: float = 0.3925  # FACT's threshold follows the sky to this power
    patch_noise_pe: float = 1.8  # of the clipped sum in dark sky
    accident_hz: float = 38.9  # triggers on the dark sky alone (fit)
    accident_exponent: float = 1.49  # they fall with the sky to this power (fit)
    trigger_sample: float = 47.2  # where in the readout the trigger falls, as in real events
    trigger_jitter_ns: float = 2.2  # and how much that scatters

    # Short cuts. Primaries below this energy per p.e. of threshold are counted, but not followed.
    gamma_floor_gev_per_pe: float = 9.0
    proton_floor_gev_per_pe: float = 18.0
    least_photons: float = 27.0  # nor are cosmic rays that promise less light, in dark sky

    # Electronics, as in a real raw file.
    noise_mv: float = 1.49
    baseline_mv: float = 0.5  # scatter of the whole camera's baseline between events
    spiky_share: float = 0.2  # of events, which have spikes in up to 70 chips
