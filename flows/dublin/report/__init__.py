"""A city's page, and the analyst's files. A run that writes neither imports little of this."""

from collections.abc import Sequence
from pathlib import Path

from flows.dublin.report.recording import Recorder
from flows.dublin.report.stored.names import PAGE
from liffey.results.reading import Results, read

__all__ = ["Recorder", "report", "serve", "tables_so_far"]


def report(folder: Path | str, baseline: Sequence[Path | str] = ()) -> Path:
    """Write the page and the files for what a run has found so far, and return the page's path."""
    from flows.dublin.report.stored.folder import open_run
    from flows.dublin.report.writing import write

    write(open_run(read(folder), [Path(each) for each in baseline]))
    return Path(folder, PAGE)


def tables_so_far(results: Results) -> dict[str, bytes]:
    """Return the analyst's files by name, and write nothing."""
    from flows.dublin.report.answers.tables import files
    from flows.dublin.report.stored.folder import open_run
    from flows.dublin.report.writing import answers_of

    return files(answers_of(open_run(results)))


def serve(folder: Path | str, host: str = "127.0.0.1", port: int = 8765) -> None:
    """Show the page of a running or finished run, until interrupted."""
    from flows.dublin.report.live import open_server

    with open_server(Path(folder), host, port) as server:
        print(f"Showing {folder} at {server.url} (Ctrl-C stops).", flush=True)
        if not server.private:
            print("Anyone who can reach that address can read it: it has no login.", flush=True)
        server.serve_forever()
