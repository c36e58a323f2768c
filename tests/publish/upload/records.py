NAMES = ["softmax", 'it\'s <b>\\ "µ"\n', "gelu"]
VALUES = [12.5, 12.25, 13.0]


def record(name="softmax", values=VALUES, **fields):
    metric = {"name": "latency_us", "benchmark_values": values}
    return {"benchmark": {"name": "suite"}, "model": {"name": name}, "metric": metric, **fields}
