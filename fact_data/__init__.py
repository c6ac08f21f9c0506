"""What FACT data are: camera, events, calibration, file formats and the wire format."""
