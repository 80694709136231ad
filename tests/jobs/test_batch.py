import threading

from histoview.jobs.batch import each
from histoview.jobs.progress import Note, Progress, Tick


def test_small_items_run_together_and_come_back_in_order_with_their_notes():
    together, events = threading.Barrier(2, timeout=60), []

    def work(item, progress):
        with progress.task(f"item {item}"):
            progress.note(str(item))
            if item in (2, 3):
                together.wait()
        return item, threading.current_thread() is threading.main_thread()

    done = list(each("All", work, [1, 2, 3, 40, 50], Progress(events.append), is_small=lambda item: item < 10))
    assert done == [(1, True), (2, False), (3, False), (40, True), (50, True)]
    assert {event.text for event in events if isinstance(event, Note)} == {"1", "2", "3", "40", "50"}
    assert [event.depth for event in events if isinstance(event, Tick) and event.finished] == [1] * 5 + [0]
