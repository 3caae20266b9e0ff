from .part import Part


class TimersPart(Part):
    topic = "timers"
