"""TCP beside Linux CUBIC on a lossy or narrow link; floods and IPv6 over memif."""
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import hypot
from statistics import mean

from echo_rig import Sample, Workload
from echo_suite import RATE, Echo, take_samples, troubles
from harness import Bench, BenchError, Row
from network_flows import LINUX, OURS, Flows, Plan, Result, estimate

CUBIC = "Linux CUBIC"
# By round trip in ms and loss in percent: as many flows as leave the emulator time to spare.
FLOWS = {(1, 0.1): 1, (1, 1): 2, (1, 2): 4, (1, 5): 24,
         (50, 0.1): 20, (50, 1): 64, (50, 2): 64, (50, 5): 64}


def lossy(rtt_ms: int, loss: float) -> Plan:
    link = {"delay_ms": rtt_ms / 2, "loss": loss}
    if rtt_ms == 1:
        return Plan(link, FLOWS[rtt_ms, loss], warm_up_s=1, seconds=15, slices=10)
    if loss < 1:
        return Plan(link, FLOWS[rtt_ms, loss], warm_up_s=10, seconds=24, slices=1)
    return Plan(link, FLOWS[rtt_ms, loss], warm_up_s=3, seconds=8, slices=1)


LOSSY = {f"goodput, {rtt_ms} ms, {loss}% loss": lossy(rtt_ms, loss) for rtt_ms, loss in FLOWS}
SHARED = {f"share of 50 Mbit/s, {rtt_ms} ms": Plan(
    {"mbit": 50, "delay_ms": rtt_ms / 2, "queue_ms": rtt_ms}, 1, warm_up_s=4, seconds=20, slices=8)
    for rtt_ms in (4, 20)}
FLOODS = {"out-of-order bytes": "islands", "unfinished datagrams": "datagrams",
          "8-byte fragments": "crumbs"}
IPV6 = {f"IPv6 echo, {size:,} B, 1,000 connections": Workload("echo", 1_000, size)
        for size in (48, 64, 1_400)}


def details_of(result: Result) -> dict[str, object]:
    return {"link": result.link, "counters": result.counters,
            "linux_counters": result.linux_counters}


def lateness(plan: Plan, result: Result) -> str:
    late_us = result.link["mean_lateness_us"]
    disturbed = late_us > 200 + 0.04 * plan.link["delay_ms"] * 1000
    return f"link {late_us} us late" + (": DISTURBED, the machine is busy" if disturbed else "")


def goodput_row(case: str, plan: Plan, result: Result) -> Row:
    ours, linux = estimate(result.goodputs[OURS]), estimate(result.goodputs[LINUX])
    error = ours.value / linux.value * hypot(ours.error / ours.value, linux.error / linux.value)
    return Row(case, "Mbit/s", ours.value, linux.value, CUBIC,
               remark=f"ratio +-{error:.2f}, {plan.flows} flows each, {lateness(plan, result)}",
               details={"ratio_error": error, **details_of(result)})


def share_row(case: str, plan: Plan, result: Result) -> Row:
    pairs = list(zip(result.goodputs[OURS], result.goodputs[LINUX]))
    share = estimate([100 * ours / (ours + linux) for ours, linux in pairs])
    together = mean(ours + linux for ours, linux in pairs)
    return Row(case, "%", share.value, 100 - share.value, CUBIC,
               remark=f"+-{share.error:.1f}, {together:.1f} Mbit/s together, "
                      f"{lateness(plan, result)}",
               details={"error": share.error, **details_of(result)})


def link_rows(bench: Bench) -> Iterator[Row]:
    for plans, row in ((LOSSY, goodput_row), (SHARED, share_row)):
        for case, plan in plans.items():
            if bench.wants(case):
                plan = replace(plan, seconds=bench.seconds or plan.seconds)
                yield row(case, plan, Flows(bench).measure(plan))


def flooded(bench: Bench, work: Workload, counter: str | None = None) -> Sample:
    """`counter` is one that proves that the flood passed the server's limit."""
    sample = Echo(bench).ours(work, bench.seconds or 2)
    if counter and not sample["counters"].get(counter):
        raise BenchError(f"the flood never passed the limit: {sample['counters']}")
    return sample


def growth_mib(marks: list[int]) -> float:
    return (max(marks) - marks[0]) / 2**20


def syn_flood_rows(bench: Bench) -> Iterator[Row]:
    sample = flooded(bench, Workload("churn", 64, flood=("syn", 1)), "tcp_cookies_accepted")
    yield Row("SYN flood: rate", "M/s", sample["flood_per_second"] * 1e-6,
              remark=sample["placement"], details={"sample": sample})
    # A reset or a wrong byte has already failed the run.
    yield Row("SYN flood: real connections", "k/s", sample["per_second"] * 1e-3,
              remark=f"{sample['stalls']} waited 1 s, {sample['retransmits']} frames sent again")
    yield Row("SYN flood: memory growth", "MiB", growth_mib(sample["memory_bytes"]),
              lower_is_better=True)


def flood_rows(bench: Bench, case: str, kind: str) -> Iterator[Row]:
    counter = {"islands": "drop_tcp_backlog_full", "datagrams": "drop_fragment_evicted",
               "crumbs": "drop_fragment"}[kind]
    at, past = (flooded(bench, Workload("idle", 64, flood=(kind, times)), proof)
                for times, proof in ((1, None), (10, counter)))
    yield Row(f"{case} at 10x: time", "ns", 1e9 / past["flood_per_second"],
              1e9 / at["flood_per_second"], "at the limit", True,
              f"{past['placement']}, {at['placement']}", {"samples": [past, at]})
    yield Row(f"{case} at 10x: memory growth", "MiB", growth_mib(past["memory_bytes"]),
              growth_mib(at["memory_bytes"]), "at the limit", True)


def ipv6_row(bench: Bench, case: str, work: Workload) -> Row:
    echo = Echo(bench)
    placement, samples = take_samples(
        {"IPv6": partial(echo.ours, replace(work, ipv6=True), bench.seconds or 1),
         "IPv4": partial(echo.ours, work, bench.seconds or 1)}, echo.repeat)
    remarks = [placement, echo.pages, *(trouble for name, each in samples.items()
                                        for trouble in troubles(name, each))]
    return Row(case, RATE.unit, RATE.of(samples["IPv6"]), RATE.of(samples["IPv4"]), "IPv4",
               remark=", ".join(remarks), details={"samples": samples})


def run(bench: Bench) -> Iterator[Row]:
    yield from link_rows(bench)
    if bench.wants("SYN flood"):
        yield from syn_flood_rows(bench)
    for case, kind in FLOODS.items():
        if bench.wants(case):
            yield from flood_rows(bench, case, kind)
    for case, work in IPV6.items():
        if bench.wants(case):
            yield ipv6_row(bench, case, work)
