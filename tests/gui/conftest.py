import gc
import sys

import pytest

from tests.support.screen import has_screen, screen
from tests.support.window import Driver


@pytest.fixture(scope="session")
def qapp(request):
    """pytest-qt's application, on a screen. A private Xvfb must outlive it, so that ends with the process."""
    if not has_screen():
        pytest.skip("needs a screen: set DISPLAY, or install Xvfb")
    from qtpy.QtWidgets import QApplication

    # Loading triton's LLVM after Mesa's crashes the process, and later tests import torch, which looks for triton.
    sys.modules.setdefault("triton", None)
    with screen():
        application = QApplication.instance() or QApplication(["histoview"])
        yield application
        application.shutdown()


@pytest.fixture
def app(qtbot, home):
    """The real window, at the size of a small laptop's screen. A test fails on an error it did not take."""
    gc.collect()  # or a background thread may free the last test's widgets, which can deadlock Qt
    driver = Driver(qtbot)
    yield driver
    driver.close()
    assert [message.details for message in driver.messages if message.is_error] == []
