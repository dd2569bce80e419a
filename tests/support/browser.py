"""The system's Chromium, driven by Playwright.

with chromium() as browser:              # slow to start: share one in a module-scoped fixture
    with tab(browser) as page:           # its own cookies; `color_scheme`, `viewport` and so on pass through
        page.goto(url)

Playwright runs an event loop on the thread that starts it, so run other asyncio code on another thread.
"""

from contextlib import closing, contextmanager

from tests.support.databases import unavailable
from tests.support.processes import PATIENCE, program

# Without these, Chromium contacts its maker's hosts at every start.
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    executable = program("chromium")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("playwright is not installed")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=executable, args=_OFFLINE)) as browser,
    ):
        yield browser


@contextmanager
def tab(browser, **options):
    """A page in a fresh profile. A script error or a breach of the content security policy fails the test."""
    faults = []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with closing(browser.new_context(**options)) as profile:
        profile.set_default_timeout(PATIENCE * 1000 / 2)
        page = profile.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(str(error)))
        yield page
    assert not faults, faults
