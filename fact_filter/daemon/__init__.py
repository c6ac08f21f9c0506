"""The daemon: it judges the camera's events, spools what is kept, and sees it delivered."""
