"""The options of the commands that fit a model's leaves to a site's own events."""

from typing import TYPE_CHECKING, NamedTuple

from fact_filter.cli.training_options import (
    Background,
    BackgroundShare,
    NewKeep,
    Signal,
    SignalShare,
    keep_or_default,
)

if TYPE_CHECKING:
    from fact_filter.model import Model
    from fact_filter.training.events import Events


class SiteTables(NamedTuple):
    signal: Signal
    background: Background
    keep: NewKeep = None
    signal_share: SignalShare = 1.0
    background_share: BackgroundShare = 1.0

    def read(self, model: "Model") -> tuple["Events", float]:
        """The events for this model, and the share of the background to keep."""
        from fact_filter.training.files import read_events

        keep = keep_or_default(self.keep, model.keep)
        shares = self.signal_share, self.background_share
        return read_events(self.signal, self.background, keep, *shares, model), keep
