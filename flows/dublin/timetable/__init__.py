"""Stop visits, delays and headways, worked out from positions and a GTFS timetable."""
