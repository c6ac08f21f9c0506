"""What the summaries say is unusual about an event; the bits are those of firmware/summary.h."""

FLASH, INCOMPLETE, REPEATED, NO_POINTING, SOURCE_LOST, SPARE_TRACK, ODD_CLOCK, BESIDE_HOLE = (
    1 << bit for bit in range(8)
)
NO_SHOWER = FLASH | INCOMPLETE | REPEATED
