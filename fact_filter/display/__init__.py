"""Pictures of events, and the page that all reports are written on."""
