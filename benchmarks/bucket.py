"""The fight set from a bucket to a bucket, with 50 ms added to each request, against a local run.

python -m benchmarks.bucket needs SeaweedFS's `weed` on the PATH. The server and the proxy share the cores.
"""

import os
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median

import reelmill
from benchmarks import fight_set
from benchmarks.common import timed
from reelmill.train import FeatureDataset
from tests.object_storage import Proxy, Server, aws_settings, new_bucket, upload_tree
from tests.project import Project

DELAY_SECONDS = 0.05
EPOCHS = 9


def epoch_seconds(project):
    """The first epoch's, and the median of later ones. Nothing is kept in memory, so each reads the store."""
    dataset = FeatureDataset(project.open(), ["rgb", "motion"], memory_bytes=0)
    seconds = [timed(lambda: [dataset[index] for index in range(len(dataset))])[0] for _ in range(EPOCHS)]
    return seconds[0], median(seconds[1:])


def traffic(proxy, videos):
    requests = Counter("LIST" if "list-type" in path else method for method, path in proxy.requests)
    kinds = ", ".join(f"{number / videos:.2f} {method}" for method, number in requests.most_common())
    down, up = (proxy.tally[f"bytes {way}"] / videos / 1000 for way in ("down", "up"))
    proxy.requests.clear()
    proxy.tally.clear()
    return f"for each video {kinds}; {down:.0f} kB down, {up:.0f} kB up"


def measure(folder, proxy):
    bucket = new_bucket()
    upload_tree(fight_set.SOURCE, bucket / "fight")
    sizes = [path.stat().st_size for path in fight_set.SOURCE.rglob("*.mp4")]
    local = fight_set.configure(Project(folder / "local"), fight_set.SOURCE)
    remote = fight_set.configure(Project(folder / "remote"), bucket / "fight", bucket / "features")
    traffic(proxy, 1)
    proxy.delay_seconds = DELAY_SECONDS
    local_seconds, seconds = (timed(project.command, "run")[0] for project in (local, remote))
    print(f"{len(sizes)} videos of {sum(sizes) / len(sizes) / 1000:.0f} kB")
    print(f"run: {seconds:.0f} s, local {local_seconds:.0f} s: {seconds / local_seconds:.2f} times its time")
    print(f"  {traffic(proxy, len(sizes))}")
    print(f"warm plan: {timed(remote.command, 'plan')[0]:.1f} s, in {len(proxy.requests)} requests")
    for state in ("loose", "packed"):
        traffic(proxy, 1)
        os.environ["REELMILL_CACHE"] = str(folder / state)
        (first, later), (local_first, local_later) = map(epoch_seconds, (remote, local))
        print(f"{state}: first epoch {first:.2f} s in {len(proxy.requests)} requests, local {local_first:.2f} s")
        print(f"  later epochs: {later / local_later:.2f} times the local time")
        for project in (local, remote):
            reelmill.Project(project.config).pack()
    print("{} of {} streams are equal".format(*fight_set.count_equal_streams(remote, local)))


with tempfile.TemporaryDirectory() as temporary:
    server = Server(Path(temporary, "server"))
    try:
        with Proxy(server.address) as delaying:
            for name in [name for name in os.environ if name.startswith("AWS_")]:
                del os.environ[name]
            os.environ |= aws_settings(delaying.endpoint) | {"REELMILL_CACHE": f"{temporary}/cache"}
            measure(Path(temporary), delaying)
    finally:
        server.stop()
