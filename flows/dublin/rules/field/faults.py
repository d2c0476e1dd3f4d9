"""Each fault of a sensor or a bus: its name in plain words, and the evidence that shows it."""

from typing import NamedTuple


class Fault(NamedTuple):
    words: str
    evidence: str


SENSOR_FAULTS = {
    "stuck_on": Fault("stuck on", "It stayed covered and counted next to nothing."),
    "stuck_zero": Fault("stuck at zero", "It counted nothing while traffic should have passed."),
    "stuck_value": Fault("stuck at one value", "It repeated one reading too often for chance."),
    "erratic": Fault("erratic", "Its readings leapt up and down, and its neighbours' did not."),
    "impossible": Fault("impossible readings", "It counted more vehicles than the road can carry."),
    "stuck_occupancy": Fault(
        "occupancy stuck", "Its occupancy stayed high and level while its count went on changing."
    ),
    "no_occupancy": Fault("no occupancy", "It counted vehicles, but was never covered."),
    "overcounting": Fault(
        "counts too many", "It counted over twice its usual, and was covered no longer for it."
    ),
    "undercounting": Fault(
        "counts too few", "In light traffic it counted far fewer vehicles than had covered it."
    ),
    "silent": Fault("silent", "It sent nothing while other sensors did."),
}
BUS_FAULTS = {
    "frozen_gps": Fault("frozen GPS", "Its position stayed the very same during a journey."),
    "jumping": Fault("jumping GPS", "Its position leapt further than a bus can drive."),
    "false_congestion": Fault("false congestion flag", "Its flag was up while it ran freely."),
    "missed_congestion": Fault(
        "missing congestion flag", "Its flag stayed down in a jam that others saw."
    ),
}
FAULTS = SENSOR_FAULTS | BUS_FAULTS
