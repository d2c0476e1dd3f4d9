"""The numbers in the field rules. Each description says what one is, and then why."""

from typing import Any, Literal, Self, get_args

from pydantic import Field, model_validator

from liffey.runtime.settings import Section

MINUTE, HOUR, DAY = 60, 3600, 86_400
STEADY = 300
"""Seconds. Shorter readings hold too few vehicles to judge alone, and are added up to this."""
UNKNOWN = float("nan")
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


def _number(default: float, description: str, most: float = 1e6) -> Any:
    return Field(default, gt=0, le=most, description=description)


class FieldSettings(Section):
    # What a sensor says.
    jam_speed: float = _number(
        0.6,
        "Share of its free-flow speed below which traffic is congested. A road passes most at "
        "about three quarters, so this is well into a queue.",
        1,
    )
    dense_occupancy: float = _number(
        14,
        "% occupancy from which vehicles hinder each other. Free flow is learnt below it, and "
        "occupancy shows a jam mainly above it.",
        100,
    )
    speed_scatter: float = _number(
        0.02, "Relative change of a measured speed that is worth one unit of log odds a reading.", 1
    )
    cover_scatter: float = _number(
        0.04,
        "The same for a speed worked out from occupancy, which lorries and rounding disturb.",
        1,
    )
    stop_line_cover: float = _number(
        1,
        "Seconds for which the mean vehicle covers a loop in light traffic, from which the loop "
        "may be at a stop line. A moving one takes under that at 25 km/h.",
    )
    learning_vehicles: float = _number(
        100, "Vehicles that a sensor must see before it knows its free flow. Their mean is steady."
    )
    jam_occupancy: float = _number(
        60,
        "% occupancy from which any sensor shows a jam. A red light alone covers a stop-line loop "
        "for up to half the time; more means that the queue outlasts the green.",
        100,
    )
    blocked_occupancy: float = _number(
        40,
        "% occupancy that shows a jam when nothing passes. The limit rises from here to "
        "`jam_occupancy` with the flow, since a covered loop that passes little is blocked.",
        100,
    )
    blocked_flow: float = _number(
        0.3, "Share of capacity at which that rise ends. It is the paper's `low`.", 1
    )
    occupancy_scale: float = _number(
        4,
        "Points of occupancy that are worth one unit of log odds a minute. About the scatter of "
        "a reading near the threshold.",
    )
    busy: float = _number(0.5, "Share of capacity that is `impossible` at `covered_occupancy`.", 1)
    starved: float = _number(
        0.6,
        "Share of the usual flow below which `unusual_flow` is `low`. One lane lost of two "
        "leaves less, and a wet day more.",
        1,
    )
    swollen: float = Field(
        1.6, gt=1, le=100, description="Times the usual flow above which it is `high`."
    )
    least_capacity: float = _number(
        10,
        "Vehicles a minute. No estimate of capacity is lower: one lane with a third of the green "
        "passes this, and a night must not pass for a peak.",
    )
    usual_days: float = Field(
        7,
        ge=1,
        le=365,
        description="Days that a normal remembers: one of each weekday. The usual flow "
        "for a kind of day has four times as many.",
    )
    learning_days: int = Field(
        2,
        ge=1,
        le=5,
        description="Days of a kind that a sensor must see before a flow can be unusual. "
        "One day is no baseline.",
    )
    weekend: tuple[Weekday, ...] = Field(
        ("sat", "sun"), description="The days whose usual flow is learnt apart from the others'."
    )
    unusual_spreads: float = _number(
        3, "Standard deviations from the usual count that an unusual flow must also be."
    )
    # Faulty sensors.
    dead_after: float = _number(
        12 * HOUR,
        "Seconds of zeros that are `stuck_zero` with no other sign. No night is so long.",
    )
    stuck_on_after: float = _number(
        HOUR / 2,
        "Seconds for which a loop is covered and counts nothing, or counts and is not covered, or "
        "repeats a high occupancy, before that is a fault. A standstill seldom lasts so long.",
    )
    pinned_occupancy: float = _number(
        70, "% occupancy above which a real queue does not stay level. PeMS has the same.", 100
    )
    pinned_after: float = _number(
        2 * HOUR, "Seconds level above that which are `stuck_occupancy`. A whole peak."
    )
    miscount: float = Field(
        1.7,
        gt=1,
        le=100,
        description="Factor by which both the count and the vehicles per unit of occupancy must "
        "differ from their normal to be a miscount. A change in the share of lorries does less.",
    )
    most_flow: float = _number(
        320,
        "Vehicles a minute that are `impossible` where no maximum is given. Eight full lanes.",
    )
    sensor_record: float = _number(
        20, "Periods over which a sensor's record is kept. Two hours span a peak.", 200
    )
    silent_periods: float = _number(
        2, "Periods that a reading may be overdue. One or two are often lost in transit.", 200
    )
    impossible_flow: float = _number(
        1.5, "Times the given maximum. Maxima are rough, but not by half as much again."
    )
    covered_occupancy: float = _number(
        90,
        "% occupancy at which a `busy` flow is impossible. Vehicles that close are hardly moving.",
        100,
    )
    missing_vehicles: float = _number(
        25,
        "Vehicles expected during a run of zeros before it is `stuck_zero`. Chance would not miss "
        "even half as many.",
    )
    least_share: float = _number(
        0.1,
        "Share of its busy neighbours' count that any working sensor sees. It finds one that was "
        "dead from the start.",
        1,
    )
    least_count: float = _number(
        10, "Vehicles a reading below which repeats are natural, and a mean speed tells little."
    )
    stuck_surprise: float = _number(
        14,
        "Minus the logarithm of the chance of a run of repeats, from which it is `stuck_value`. "
        "One in a million: a thousand sensors give that many readings in four days.",
    )
    wild_count: float = _number(
        2.5, "Standard deviations of a Poisson count that make a change wild. Chance gives 1 in 80."
    )
    wild_occupancy: float = _number(
        30, "Points of occupancy that make a change wild. It is the step from busy to jammed."
    )
    erratic_spikes: float = _number(
        3,
        "Spikes in ten periods that make a sensor `erratic`. A spike is a wild change that the "
        "next one undoes and the neighbours do not share. A jam's start and end give two at most.",
        10,
    )
    # What a bus says.
    pace_span: float = _number(
        120,
        "Seconds over which a bus's pace is taken. A whole signal cycle, so that one red light "
        "is not a jam.",
        240,
    )
    slow_speed: float = _number(
        1.5, "m/s below which a bus is slow. Walking pace; a stop and a red light leave it faster."
    )
    free_speed: float = _number(
        3, "m/s from which a bus shows a clear road. Town buses average 4 to 5, stops included."
    )
    creep: float = _number(
        25, "Metres that a slow bus must gain, in several moves, to creep. GPS drifts by less."
    )
    creeps: float = _number(
        2, "Reports of creeping that tell a queue from a halt. Pulling in to a stand gives one."
    )
    losing: float = _number(
        0.4,
        "Seconds of delay that a held bus gains each second. A slow one loses about half "
        "its time; one that waits by the timetable loses none.",
        1,
    )
    terminus_memory: float = _number(
        DAY, "Seconds that a place is a terminus after a journey ends there. A day's service."
    )
    layover: float = Field(
        240,
        ge=0,
        le=240,
        description="Seconds before a journey's end for which its place is already a terminus. "
        "A bus stands there first, with its delay still growing.",
    )
    open_speed: float = _number(
        15,
        "m/s of usual pace from which one slow leg is evidence, if three vehicles give it. "
        "Nothing averages 54 km/h through stops and lights.",
    )
    longest_leg: float = _number(
        300, "Seconds between two reports that still show a pace. A bus may turn back in more.", 600
    )
    parked_after: float = _number(
        1200,
        "Seconds of standing with a growing delay after which a bus is parked, and off duty. "
        "A queue moves sooner.",
    )
    stale_delay: float = _number(
        HOUR,
        "Seconds of delay from which a bus that does not move is on an old trip, and not late. "
        "For one that moves, three times as much.",
    )
    # Faulty buses.
    bus_record: float = _number(
        600, "Seconds over which a bus's record is kept. Some 30 reports.", 7200
    )
    strikes: float = _number(
        5, "Reports in that time that must show a fault. Healthy buses give an odd one or two."
    )
    jump_speed: float = _number(45, "m/s from which a leg is a jump. No bus does 160 km/h.")
    jump_metres: float = _number(
        400, "The shortest jump. A fix that is stamped a few seconds late makes shorter ones."
    )
    frozen_after: float = _number(
        1800,
        "Seconds at the very same position, on a journey and away from a stop, that show a frozen "
        "GPS with no other sign. Layovers are shorter.",
    )
    missed_after: float = _number(
        240,
        "Seconds of being held in a witnessed jam after which a flag is missing. Twice the two "
        "minutes that Dublin's flag takes.",
        7200,
    )
    flagging_share: float = _number(
        0.5,
        "Share of the fleet's long-held reports, over six records, that must be flagged before a "
        "missing flag is a fault. Where most are not, the flag means something else.",
        1,
    )
    # Congestion.
    sensor_odds: float = _number(
        2,
        "The most log odds a minute that sensors give a jam. One reading can then start one.",
    )
    hint_odds: float = _number(
        0.25, "Log odds a minute from a sensor that are too weak to be its word for a jam."
    )
    bus_odds: float = _number(
        2.5, "The most log odds a minute that held buses give a jam. They see the queue itself."
    )
    standing_odds: float = _number(
        0.25, "Log odds a minute from one bus that stands and loses time. It may have broken down."
    )
    sure_after: float = _number(
        120,
        "Seconds of being held at which a bus has its full odds. It has missed a second green.",
    )
    flag_worth: float = _number(
        40, "Seconds of that wait that a raised flag stands for. Two reports: it adds little."
    )
    passing_odds: float = _number(
        0.25, "Log odds a minute against, for each report of a bus that passes freely."
    )
    most_passing_odds: float = _number(
        1, "The most that those add up to. Buses may have a lane of their own, or another approach."
    )
    clear_odds: float = _number(
        1.5,
        "The most log odds a minute that a side gives against. Lower, since a clear approach does "
        "not clear the others.",
    )
    paper_odds: float = _number(
        2,
        "Log odds a minute of either side's word under the paper's rules, which rank neither.",
    )
    doubt: float = Field(
        2.5,
        ge=1,
        le=100,
        description="What the log odds of `probabilities.csv` are divided by. `weigh` takes each "
        "minute as fresh evidence, though a source's errors persist.",
    )
    jam_lasts: float = _number(1800, "Seconds that a jam lasts on average. Half of a peak hour.")
    clear_lasts: float = _number(
        7200, "Seconds between jams at a place that is in doubt. About two in a peak."
    )
    lag: float = Field(
        360,
        ge=0,
        le=3600,
        description="Seconds that `weigh` keeps a choice open. With a period and "
        "`shortest_episode` it fits the 15 minutes that evidence may reach back.",
    )
    together: int = Field(
        3,
        ge=1,
        le=5,
        description="Minutes that `weigh` may take as one while they lean the same way. It does "
        "the work in a third of the time.",
    )
    expiry: float = _number(
        300, "Seconds that an opinion on a place outlives its evidence. A frequent bus's headway."
    )
    longest_gap: float = _number(
        120,
        "Seconds. A shorter break is the same episode: one green that cleared the queue. "
        "`weigh` bridges breaks by itself.",
    )
    shortest_episode: float = _number(
        150, "Seconds. Anything shorter is a cycle or so at the lights, and is not reported."
    )

    @property
    def weekend_days(self) -> list[int]:
        """The weekend, with Monday as 0."""
        return [get_args(Weekday).index(day) for day in self.weekend]

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        for low, high in (
            ("blocked_occupancy", "jam_occupancy"),
            ("slow_speed", "free_speed"),
            ("missed_after", "bus_record"),
        ):
            if getattr(self, low) > getattr(self, high):
                raise ValueError(f"{low} is above {high}; lower it, or raise {high}")
        if (self.together - 1) * 60 > self.lag or self.together * 60 > max(self.expiry, 60):
            raise ValueError("together is more minutes than lag or expiry allow; lower it")
        return self
