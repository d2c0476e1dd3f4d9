"""The formats of public transport feeds: GTFS, GTFS-Realtime and SIRI-VM."""
