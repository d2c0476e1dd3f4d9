"""The nine `paper` fluents as a hand-written Flink job (FlinkPeer.java): a streaming peer.

Install: a JDK 17, and pip install --no-deps apache-flink-libraries (Flink 2's jars).
CITY_DIR comes from make_city.py, without --max-delay. The job runs on a loopback MiniCluster with
no checkpoints. The figures are the JVM's, without compiling; job_s also leaves out its start-up.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
import zipfile
from importlib.util import find_spec
from pathlib import Path

HOSTS = (
    "rest.address rest.bind-address jobmanager.rpc.address jobmanager.bind-host "
    "taskmanager.host taskmanager.bind-host"
)
OPTIONS = [f"{key}=127.0.0.1" for key in HOSTS.split()] + [
    "rest.bind-port=0",
    "pipeline.object-reuse=true",
]
JVM = [
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Xms512m",
    "-Xmx2g",
    "--add-opens=java.base/java.util=ALL-UNNAMED",
]
WEB_UI = ("web/", "org/apache/flink/runtime/webmonitor/WebSubmissionExtension")


def build(work: str) -> str:
    spec = find_spec("pyflink")
    if not (spec and spec.submodule_search_locations):
        raise SystemExit("Flink is missing: pip install --no-deps apache-flink-libraries")
    lib = Path(next(iter(spec.submodule_search_locations)), "lib")
    dist = shutil.copy(next(lib.glob("flink-dist*.jar")), work)
    with zipfile.ZipFile(dist, "a") as jar:  # Flink serves its web UI whenever it can load it.
        jar.filelist = [entry for entry in jar.filelist if not entry.filename.startswith(WEB_UI)]
        jar.comment = b"without the web UI"
    classpath = os.pathsep.join([work, dist, str(next(lib.glob("flink-connector-files*.jar")))])
    subprocess.run(
        ["javac", "-cp", classpath, "-d", work, Path(__file__).with_name("FlinkPeer.java")],
        check=True,
    )
    return classpath


def run(city: Path, out: str, parallelism: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as work:
        command = ["java", *JVM, f"-Djava.io.tmpdir={work}", "-cp", build(work), "FlinkPeer"]
        began = time.perf_counter()
        jvm = subprocess.Popen(
            [*command, city.resolve(), out, str(parallelism), *OPTIONS], stdout=subprocess.PIPE
        )
        assert jvm.stdout
        printed, (_, failed, used) = jvm.stdout.read(), os.wait4(jvm.pid, 0)
        wall = time.perf_counter() - began
    if failed:
        raise SystemExit("The Flink job failed.")
    events = sum(1 for name in ("buses.csv", "readings.csv") for _ in (city / name).open("rb")) - 1
    return {
        "events": events,
        "wall_s": round(wall, 2),
        "job_s": int(printed) / 1000,
        "cpu_s": round(used.ru_utime + used.ru_stime, 2),
        "peak_mb": used.ru_maxrss // 1024,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("city", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--parallelism", type=int, default=1)
    print(json.dumps(run(**vars(parser.parse_args()))))
