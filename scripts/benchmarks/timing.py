import time


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start
