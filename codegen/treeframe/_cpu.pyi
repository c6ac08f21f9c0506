BEST: str
