"""Simulated showers, sky, electronics and trigger, and their replay as a camera stream."""
