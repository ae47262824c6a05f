"""The benchmark's sections. Each measures the chosen kernels, and gives a table and the figures that are goals."""

from statistics import geometric_mean

from measure import RELEASE, Failure, Stopwatch, released_tool
from subjects import BESIDE_OCLGRIND, MATMUL_FLOP, SCATTER, SYNCHRONISING, WAVE32, WAVE64
from tables import Table

UNCHECKED = ("--no-check", "all")
ONE_SCHEDULE = ("--schedule", "rounds")
WAVES = {WAVE32: "32", WAVE64: "64"}
ENGINES = ("inline-shadow", "record-replay", "sampled", "supercollider")
THREAD_GOALS = {"sgemm": 1.7, "matmul": 1.7, "attention": 1.7, "saxpy": 1.5, "histogram": 1.5}
MB = 1e6


def release(watch: Stopwatch, names: list[str]) -> Table:
    heads = f"kernel|wave|M instructions|ms|peak MB|{RELEASE}, ms|times as fast|checks cost, times"
    table = Table("One thread, one schedule", heads)
    gains: dict[str, float] = {}
    costs: dict[str, float] = {}

    def measure(name: str, target: str) -> None:
        flags = ONE_SCHEDULE * (name in SYNCHRONISING)
        on, old = watch.run(name, target, *flags), watch.run(name, target, tool=released_tool())
        off, row = watch.run(name, target, *UNCHECKED), f"{name}, wave{WAVES[target]}"
        gains[row], costs[row] = old.seconds / on.seconds, on.seconds / off.seconds
        own = on.instructions / 1e6, on.seconds * 1e3, on.peak_bytes / MB
        table.add(name, WAVES[target], *own, old.seconds * 1e3, gains[row], costs[row])

    def gains_of(*kernels: str) -> dict[str, float]:
        return {row: gain for row, gain in gains.items() if row.split(",")[0] in kernels}

    table.each(names, WAVES, measure)
    table.at_least(f"times as fast as {RELEASE}, geometric mean", {"": geometric_mean(gains.values())}, 2)
    table.at_least("the same, on hash", gains_of("hash"), 4)
    table.at_least("the same, on the OpenCL kernels and the matmul", gains_of(*BESIDE_OCLGRIND, "matmul"), 1.3)
    table.at_most("the default checks cost, times", costs, 3)
    return table


def oclgrind(watch: Stopwatch, names: list[str]) -> Table:
    table = Table("Beside Oclgrind", "kernel|wave|Oclgrind, s|consan-emu, ms|times as fast")
    ratios: list[float] = []

    def measure(name: str, target: str) -> None:
        ours, theirs = watch.run(name, target).seconds, watch.oclgrind(name).seconds
        ratios.append(theirs / ours)
        table.add(name, WAVES[target], theirs, ours * 1e3, theirs / ours)

    table.each([name for name in names if name in BESIDE_OCLGRIND], WAVES, measure)
    if len(ratios) == len(BESIDE_OCLGRIND) * len(WAVES):
        table.at_least("times as fast as Oclgrind, geometric mean", {"": geometric_mean(ratios)}, 1000)
    return table


def matrices(watch: Stopwatch, _names: list[str]) -> Table:
    table = Table("Triton's 1024³ matmul", "inputs|target|ms|GFLOP/s|% of the core's peak|times `--numerics fast`")
    costs: dict[str, float] = {}

    def measure(name: str, target: str) -> None:
        seconds = watch.run(name, target).seconds
        share = 100 * MATMUL_FLOP / seconds / watch.peak_flops()
        if target != WAVE64:  # whose sums nobody has measured
            costs[target] = seconds / watch.run(name, target, "--numerics", "fast").seconds
        speed = seconds * 1e3, MATMUL_FLOP / seconds / 1e9, share
        table.add("f16" if name == "matmul" else "FP8", target, *speed, costs.get(target, ""))
        if (name, target) == ("matmul", WAVE64):
            table.at_least("the matmul on gfx950, % of the core's peak", {"": share}, 15)

    table.each(["matmul"], ["gfx942", WAVE32, WAVE64], measure)
    table.each(["matmul_fp8"], [WAVE64], measure)
    table.at_most("the chip's sums cost, times", costs, 3)
    return table


def schedules(watch: Stopwatch, names: list[str]) -> Table:
    table = Table("The other schedules", "kernel|wave|ms|times one schedule")
    costs: dict[str, float] = {}

    def measure(name: str, target: str) -> None:
        seconds = watch.run(name, target).seconds
        cost = costs[f"{name}, wave{WAVES[target]}"] = seconds / watch.run(name, target, *ONE_SCHEDULE).seconds
        table.add(name, WAVES[target], seconds * 1e3, cost)

    table.each([name for name in names if name in SYNCHRONISING], WAVES, measure)
    table.at_most("the default schedules cost, times one", costs, 2)
    return table


def engines(watch: Stopwatch, names: list[str]) -> Table:
    table = Table("Each engine, wave64, ms", "|".join(("kernel", *ENGINES)))

    def measure(name: str, target: str) -> None:
        choices = [(), *(("--engine", engine) for engine in ENGINES[1:])]
        table.add(name, *(watch.run(name, target, *flags).seconds * 1e3 for flags in choices))

    table.each(names, [WAVE64], measure)
    return table


def threads(watch: Stopwatch, names: list[str]) -> Table:
    table = Table("Two threads, wave64", "kernel|one, ms|two, ms|times as fast|serial share, %")

    def measure(name: str, target: str) -> None:
        one, two = watch.run(name, target), watch.run(name, target, threads=2)
        if one.output_hash != two.output_hash:
            raise Failure("one thread and two give different bytes")
        share = "" if one.serial_share is None else 100 * one.serial_share
        table.add(name, one.seconds * 1e3, two.seconds * 1e3, one.seconds / two.seconds, share)
        if name in THREAD_GOALS:
            table.at_least(f"two threads on {name}, times one", {"": one.seconds / two.seconds}, THREAD_GOALS[name])
        if name == "matmul":
            each = watch.twice_at_once(one).seconds / 2
            table.add("the same, as two processes", one.seconds * 1e3, each * 1e3, one.seconds / each, "")

    table.each(names, [WAVE64], measure)
    return table


def tenfold(watch: Stopwatch, names: list[str]) -> Table:
    table = Table("Ten times the work, wave64", "kernel|ms|times the usual|buffers, MB|peak MB|of it for checks")
    growth: dict[str, float] = {}
    memory: dict[str, float] = {}
    shadow: dict[str, float] = {}

    def measure(name: str, target: str) -> None:
        usual, large = watch.run(name, target), watch.run(name, target, scale=10)
        added = large.peak_bytes - watch.run(name, target, *UNCHECKED, scale=10).peak_bytes
        growth[name] = large.seconds / usual.seconds
        memory[name] = large.peak_bytes / (3 * large.buffer_bytes + 100 * MB)
        if large.buffer_bytes > 10 * MB:  # below that, fixed costs are all that shows
            shadow[name] = added / large.buffer_bytes
        table.add(name, large.seconds * 1e3, growth[name], large.buffer_bytes / MB, large.peak_bytes / MB, added / MB)

    table.each(names, [WAVE64], measure)
    if "scan" in growth:
        few, many = (watch.run("scan", WAVE64, scale=scale).seconds for scale in (3, 30))
        growth["scan to 60,000 workgroups"] = many / few
    table.at_most("ten times the work takes, times", growth, 13)
    table.at_most("peak memory, over 3 times the buffers plus 100 MB", memory, 1)
    table.at_most("the checks' memory, times the buffers, where those pass 10 MB", shadow, 2)
    return table


def extremes(watch: Stopwatch, _names: list[str]) -> Table:
    table = Table("The smallest grid and a large one", "workgroups|ms|peak MB")

    def measure(groups: str, target: str) -> None:
        result = watch.run("number", target, scale=int(groups.replace(",", "")))
        table.add(groups, result.seconds * 1e3, result.peak_bytes / MB)
        if groups == "1":
            table.at_most("one workgroup, ms", {"": result.seconds * 1e3}, 10)
            table.at_most("one workgroup, MB", {"": result.peak_bytes / MB}, 30)

    table.each(["1", "10,000,000"], [WAVE64], measure)
    return table


def launches(watch: Stopwatch, _names: list[str]) -> Table:
    table = Table("Tiny launches from a HIP program", "launches|ms|peak MB")
    seconds: dict[str, float] = {}

    def measure(name: str, target: str) -> None:
        many, most = (watch.run(name, target, scale=scale) for scale in (10, 100))
        how = "in graphs of 1,000" if name == "graph" else "one by one"
        table.add(f"100,000 {how}", many.seconds * 1e3, many.peak_bytes / MB)
        table.add(f"1,000,000 {how}", most.seconds * 1e3, most.peak_bytes / MB)
        added = (most.peak_bytes - many.peak_bytes) / MB
        table.at_most(f"from 100,000 to 1,000,000 launches {how} adds, MB", {"": added}, 1)
        seconds[name] = most.seconds

    table.each(["launches", "graph"], [WAVE64], measure)
    if len(seconds) == 2:
        table.at_most("launches in graphs take, times one by one", {"": seconds["graph"] / seconds["launches"]}, 1)
    return table


def pytorch(watch: Stopwatch, _names: list[str]) -> Table:
    table = Table("PyTorch, whose import is counted", "program|ms|peak MB")

    def measure(_name: str, target: str) -> None:
        few, many = (watch.run("tensors", target, scale=scale) for scale in (1, 10))
        small, large = (watch.run(name, target, scale=11) for name in ("small_tensor", "large_tensor"))
        for text, result in {
            "1,000 tensors, with a launch each": few,
            "10,000 of them": many,
            "11,000 launches on 16 elements": small,
            "the same on 16M elements": large,
            "a transformer block from `torch.compile`, cached": watch.run("transformer", target),
        }.items():
            table.add(text, result.seconds * 1e3, result.peak_bytes / MB)
        each = (max(small.seconds, large.seconds) - few.seconds) / 10_000
        table.at_most("a tiny launch from Python, ms", {"": each * 1e3}, 0.5)
        table.at_most("from 1,000 to 10,000 tensors adds, %", {"": 100 * (many.peak_bytes / few.peak_bytes - 1)}, 5)

    table.each(["pytorch"], [WAVE64], measure)
    return table


def scatter(watch: Stopwatch, _names: list[str]) -> Table:
    heads = "kernel|ms|unchecked, ms|checks cost, times|peak MB|tenfold work, times|the same unchecked"
    table = Table("Scattered accesses, wave64", heads)

    def measure(name: str, target: str) -> None:
        on, off = watch.run(name, target), watch.run(name, target, *UNCHECKED)
        cost, growth = on.seconds / off.seconds, watch.run(name, target, scale=10).seconds / on.seconds
        unchecked_growth = watch.run(name, target, *UNCHECKED, scale=10).seconds / off.seconds
        table.add(name, on.seconds * 1e3, off.seconds * 1e3, cost, on.peak_bytes / MB, growth, unchecked_growth)
        table.at_most(f"the checks on {name} cost, times", {"": cost}, 5 if name == "gather" else 25)
        table.at_most(f"{name}, MB", {"": on.peak_bytes / MB}, 150)
        table.at_most(f"ten times the work on {name} takes, times", {"": growth}, 13)

    table.each(SCATTER, [WAVE64], measure)
    return table


def programs(watch: Stopwatch, _names: list[str]) -> Table:
    table = Table("Large HIP programs", "program|ms|peak MB")

    def measure(_name: str, target: str) -> None:
        few, many = (watch.run("kernels", target, scale=scale) for scale in (1, 10))
        pool = watch.run("sparse_pool", target)
        table.add("300 distinct kernels, beside 256 MB of its own", few.seconds * 1e3, few.peak_bytes / MB)
        table.add("3,000 of them", many.seconds * 1e3, many.peak_bytes / MB)
        table.add("4 MB of an 8 GB pool", pool.seconds * 1e3, pool.peak_bytes / MB)
        table.at_most("ten times the distinct kernels take, times", {"": many.seconds / few.seconds}, 13)
        table.at_most("4 MB of an 8 GB pool, MB", {"": pool.peak_bytes / MB}, 150)

    table.each(["programs"], [WAVE64], measure)
    return table


PUBLISHED = (release, oclgrind, matrices, threads)  # of the others, the manual shows only the goals
SECTIONS = {
    section.__name__: section
    for section in (*PUBLISHED, schedules, engines, tenfold, scatter, extremes, launches, programs, pytorch)
}
