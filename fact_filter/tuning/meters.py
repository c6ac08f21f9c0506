from fact_filter.tuning.forest_task import Clock, time_here


def clock_for(target: str | None, command: str | None) -> Clock:
    return time_here
