"""Calibration and the doctor on random simulated rigs: python -m scripts.stress_diagnosis [RIGS]"""

import sys
from collections import Counter

import numpy as np
from rich.console import Console
from rich.table import Table

import cgi_rig
from tests.benches import FAULTS, bench, faulty, healthy, true_values


def calibrations(rigs):
    errors, doubts, seconds = {}, {}, []
    for seed in range(500, 500 + rigs):
        rig = bench(gain_db=(30, 60, 70)[seed % 3], **healthy(seed))
        found = cgi_rig.calibrate(rig).calibration
        seconds.append(found.rig_seconds)
        for name, true in true_values(rig).items():
            errors.setdefault(name, []).append(abs(found.values[name] - true))
            doubts.setdefault(name, []).append(found.uncertainty[name])
    columns = "Value", "Worst error", "Median uncertainty", "Within one", "Within two"
    table = Table(*columns, title=f"{rigs} calibrations of at most {max(seconds):.0f} s")
    for name, error in errors.items():
        within = (f"{np.mean(error <= k * np.array(doubts[name])):.0%}" for k in (1, 2))
        table.add_row(name, f"{max(error):.2g}", f"{np.median(doubts[name]):.2g}", *within)
    return table


def visits(rigs):
    table, seconds = Table("Fault", "Settings", "Named first", "Others first", "With more"), []
    cases = [(code, settings) for code in FAULTS for settings in FAULTS[code]]
    for code, settings in [(None, {}), *cases]:
        seeds = range(1000, 1000 + rigs * (1 if code else 4))
        found = [cgi_rig.doctor(faulty(code, settings, seed)) for seed in seeds]
        seconds += [visit.rig_seconds for visit in found]
        firsts = Counter(visit.findings[0].code if visit.findings else None for visit in found)
        more = Counter(finding.code for visit in found for finding in visit.findings[1:])
        named = f"{firsts.pop(code, 0)} of {len(seeds)}"
        table.add_row(code or "none", str(settings), named, *(str(dict(c)) for c in (firsts, more)))
    table.title = f"Visits of at most {max(seconds):.1f} s"
    return table


if __name__ == "__main__":
    for section in (calibrations, visits):
        Console(width=160).print(section(int(sys.argv[1]) if sys.argv[1:] else 50))
