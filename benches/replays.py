"""Offline work: `trimtab replay` from CSV, and `promtool test rules` on the same series."""

from harness import TRIMTAB, folder, run_to_end

START, SERIES, DAY = 1_767_225_600, 100, 1440
PAIR = {
    "metric": "depth",
    "function": "average",
    "window": "5m",
    "add": {"margin": "+2", "above": 20, "frequency": 4},
    "reduce": {"margin": "-5%", "below": 10, "frequency": 5},
}


def depth(queue: int, minute: int) -> int:
    """High for an hour a day, and low for another."""
    return [25, 5, 14][min((minute // 60 + queue) % 24, 2)] + (minute + queue) % 3 - 1


def trimtab(name: str, minutes: list[int]) -> None:
    with folder({"p.yaml": {"rules": {"pair": PAIR}}}) as where:
        with (where / "d.csv").open("w") as data:
            data.write("time,queue,value\n")
            for minute in minutes:
                data.writelines(f"{START + 60 * minute},q{queue},{depth(queue, minute)}\n" for queue in range(SERIES))
        cpu, mib = run_to_end(where, TRIMTAB, "replay", "p.yaml", "--data", "depth=d.csv")
    print(f"trimtab, {name}: {cpu:.2f} CPU s, {mib:.0f} MiB")


def promtool(days: int) -> None:
    rules = [
        {"alert": "Add", "expr": "avg_over_time(depth[5m]) + 2 > 20", "for": "3m"},
        {"alert": "Reduce", "expr": "avg_over_time(depth[5m]) * 0.95 < 10", "for": "4m"},
    ]
    series = [
        {"series": f'depth{{queue="q{queue}"}}', "values": " ".join(str(depth(queue, n)) for n in range(days * DAY))}
        for queue in range(SERIES)
    ]
    # It evaluates every rule up to the time of the last claim.
    test = {"interval": "1m", "input_series": series, "alert_rule_test": [{"eval_time": f"{days}d", "alertname": "No"}]}
    files: dict[str, object] = {
        "rules.yml": {"groups": [{"name": "pair", "rules": rules}]},
        "test.yml": {"rule_files": ["rules.yml"], "evaluation_interval": "1m", "tests": [test]},
    }
    with folder(files) as where:
        cpu, mib = run_to_end(where, "promtool", "test", "rules", "test.yml")
    print(f"promtool, {days} days: {cpu:.2f} CPU s, {mib:.0f} MiB")


def month() -> None:
    trimtab("30 days", [*range(30 * DAY)])
    promtool(30)


def growth() -> None:
    trimtab("300 days", [*range(300 * DAY)])
    trimtab("two days, ten years apart", [*range(DAY), *range(3650 * DAY, 3651 * DAY)])
