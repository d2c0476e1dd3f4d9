"""Which buses to distrust. Each is checked against its own movement, and then against others."""

from flows.dublin.field_settings import FieldSettings
from flows.dublin.rules.field.buses.movement import (
    CREEPING,
    HAS_PATTERN,
    HELD,
    JUMPED,
    LOSING,
    NEW_JOURNEY,
    of_feed,
)
from flows.dublin.rules.paper import SAYS_CLEAR, SAYS_CONGESTED
from operators import (
    Condition,
    Events,
    Fluent,
    col,
    holds_for,
    inertia,
    initiated_at,
    lasting,
    terminated_at,
    when,
)
from operators.rules.expressions import Testable
from operators.trailing import Mean, Streak, Total, trailing

_STILL = col("metres") == 0
_ON_THE_ROAD = col("at_stop").otherwise(0) == 0


def self_checked(slow: Events, at: FieldSettings) -> Events:
    """Each dawdling report with the bus's hold-up, its signs of faults and its `record`."""
    # A bus that really stands makes up no time, and neither reaches nor leaves a stop.
    progress = ~NEW_JOURNEY & ((col("lost") < 0) | (col("at_stop") != col("previous_at_stop")))
    unflagged = HELD & SAYS_CLEAR & _ON_THE_ROAD
    checked = trailing(
        "bus's record",
        slow,
        at.bus_record,
        jumps=Total(JUMPED),
        false_flags=Total(_false_flag(at)),
        progress_unseen=Streak(progress, while_=_STILL),
        held_for=Streak(col("gap"), while_=HELD),
        crept=Streak(CREEPING, while_=HELD),
        unflagged_for=Streak(col("gap"), while_=unflagged),
    )
    strikes = col("jumps") + col("false_flags")
    return checked.assign(record=1 - strikes * col("gap").otherwise(0) / at.bus_record)


def wrong_position(checked: Events, at: FieldSettings) -> Fluent:
    """The GPS jumps about, or stands still while the bus goes on."""
    frozen = col("progress_unseen") >= at.strikes
    shown = inertia(
        "position_contradicted",
        initiated_at(checked, frozen, "frozen_gps"),
        terminated_at(checked, col("metres") > 0, "frozen_gps"),
        initiated_at(checked, JUMPED & (col("jumps") >= at.strikes), "jumping"),
        deadline=at.bus_record,
    )
    frozen_gps = shown["frozen_gps"] | _long_still(checked, at) & ~shown["jumping"]
    return holds_for("wrong_position", frozen_gps=frozen_gps, jumping=shown["jumping"])


def _long_still(moves: Events, at: FieldSettings) -> Fluent:
    """A bus on a journey gives the very same position for longer than any layover."""
    under_way = HAS_PATTERN & _ON_THE_ROAD & (col("delay").otherwise(1) != 0)
    still = inertia(
        "still",
        # A delay that grows agrees with standing, as after a breakdown.
        initiated_at(moves, _STILL & under_way & ~LOSING),
        terminated_at(moves, (col("metres") > 0) | NEW_JOURNEY),
        deadline=at.bus_record,
    )
    return lasting("long_still", still, at.frozen_after, backdate=False)


def false_congestion(checked: Events, at: FieldSettings) -> Fluent:
    """The flag is up, again and again, while the bus runs freely."""
    return inertia(
        "false_congestion",
        initiated_at(checked, _false_flag(at) & (col("false_flags") >= at.strikes)),
        deadline=at.bus_record,
    )


def missed_congestion(
    checked: Events, held: Events, witnessed: Testable, at: FieldSettings
) -> Fluent:
    """The flag stays down in a jam that others see, where buses held so long mostly raise it."""
    wait = at.missed_after - at.pace_span
    long_held = held.where((col("held_for") >= wait) & _ON_THE_ROAD, "long held")
    seen = of_feed(long_held.assign(witnessed=when(witnessed, 1, 0)))
    peers = trailing("fleet's flags", seen, 6 * at.bus_record, flagged=Mean(col("congestion")))
    silent = (col("unflagged_for") >= wait) & (col("witnessed") == 1)
    return inertia(
        "missed_congestion",
        initiated_at(peers, silent & (col("flagged") >= at.flagging_share)),
        terminated_at(checked, SAYS_CONGESTED),
        per="bus",
        deadline=3 * at.bus_record,
    )


def _false_flag(at: FieldSettings) -> Condition:
    return SAYS_CONGESTED & (col("pace") >= at.free_speed)


def faulty_bus(position: Fluent, false: Fluent, missed: Fluent) -> Fluent:
    return holds_for(
        "faulty_bus",
        frozen_gps=position["frozen_gps"],
        jumping=position["jumping"],
        false_congestion=false & ~position,
        missed_congestion=missed & ~position,
    )
