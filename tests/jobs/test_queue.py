import queue
import subprocess
import sys

import psutil
import pytest

from histoview.jobs.progress import Note
from histoview.jobs.queue import Job, JobQueue
from tests.support import steps


@pytest.fixture
def jobs():
    events = queue.SimpleQueue()
    jobs = JobQueue(lambda job, event: events.put((job, event)))

    def until(job, wanted):
        while events.get(timeout=120) != (job, wanted):
            pass

    jobs.until = until
    yield jobs
    jobs.close()


@pytest.mark.parametrize(
    ("step", "words"), [(steps.refuse, "No."), (steps.crash, "crashed"), (steps.run_out_of_memory, "ran out of memory")]
)
def test_a_failure_costs_only_its_own_job(jobs, step, words):
    failing, following = jobs.submit(Job("Failing", step)), jobs.submit(Job("Counting", steps.count))
    jobs.until(following, Note("counting"))
    jobs.until(following, "done")
    assert (failing.state, following.result) == ("failed", 6)
    assert words in str(failing.error)


def test_a_script_that_starts_a_job_is_not_run_again_by_its_worker(tmp_path):
    script = tmp_path / "script.py"
    imports = "from histoview.jobs.worker import Worker; from tests.support.steps import count"
    script.write_text(f"import sys; sys.path = {sys.path}; {imports}; print(Worker(count).wait(id))")
    assert subprocess.run([sys.executable, script], capture_output=True, text=True).stdout == "6\n"


def test_closing_cancels_everything_and_leaves_no_process(jobs):
    running, waiting = (jobs.submit(Job("Waiting", steps.wait_for_ever)) for _ in range(2))
    jobs.until(running, Note("waiting"))
    jobs.close()
    assert (running.state, waiting.state, waiting.worker) == ("cancelled", "cancelled", None)
    assert not psutil.pid_exists(running.worker.pid)
